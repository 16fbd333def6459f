// Skeleton geometry, in the photo's pixels with y down and depth increasing away from the camera.
// A skeleton is { points, depth, hidden, pinned, shapes }, each with one entry per joint: [x, y] or null; a number (or `depth`
// is null); whether the user hid the joint; whether the user set its depth; a wrist's hand shape or null.
// No function modifies its arguments.

const addVectors = (a, b) => [a[0] + b[0], a[1] + b[1]];
const subtractVectors = (a, b) => [a[0] - b[0], a[1] - b[1]];
const getDistance = (a, b) => Math.hypot(...subtractVectors(a, b));
const getBearing = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
const offsetPoint = ([x, y], angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
const toRadians = (degrees) => (degrees * Math.PI) / 180;

function createSkeletonOperations({ bones, mirroredJoints, jointNames }) {
  const STRAIGHT_LIMB_DEGREES = 8; // between the upper bone and the line from root to end
  const MIN_BEND_SCORE = -0.5; // of `scoreBendSide`, for a natural bend
  const MAX_HEAD_TURN_DEGREES = 100; // relative to the shoulders
  const LIMB_DEPTH_OFFSETS = [0.3, 0.45]; // of the middle and end joint, in torso lengths
  const HAND_DEPTH_OFFSET = 0.25; // of a dragged hand from its shoulder, in shoulder widths

  const findPair = (name) => ["right", "left"].map((side) => jointNames.indexOf(`${side} ${name}`));
  const [NOSE, NECK] = ["nose", "neck"].map((name) => jointNames.indexOf(name));
  const [HIPS, SHOULDERS, WRISTS, ANKLES, EARS] = ["hip", "shoulder", "wrist", "ankle", "ear"].map(findPair);
  const getParent = (joint) => bones.find(([, child]) => child === joint)?.[0];
  const getSubtree = (joint) => [joint, ...bones.filter(([parent]) => parent === joint).flatMap(([, child]) => getSubtree(child))];
  const HEAD = getSubtree(NOSE);
  const UPPER_BODY = [NECK, ...HEAD, ...SHOULDERS.flatMap(getSubtree)];
  const LIMBS = [...SHOULDERS, ...HIPS].map(getSubtree); // [root, middle, end]

  const findLimb = (joint) => LIMBS.find((limb) => limb.includes(joint));
  const isFacial = (joint) => joint !== NOSE && HEAD.includes(joint);

  /** Return the mean of the present `joints`, or null if there is none. */
  function getCenter(skeleton, joints = [...jointNames.keys()]) {
    const points = joints.map((joint) => skeleton.points[joint]).filter(Boolean);
    return points.length ? points.reduce(addVectors).map((sum) => sum / points.length) : null;
  }

  const getAxisX = (skeleton) => (getCenter(skeleton, [NECK, ...HIPS]) ?? getCenter(skeleton))[0];

  const mapPoints = (skeleton, transform, joints = null) => ({
    ...skeleton,
    points: skeleton.points.map((point, joint) => (point && (!joints || joints.includes(joint)) ? transform(point, joint) : point)),
  });

  const translate = (skeleton, offset, joints = null) => mapPoints(skeleton, (point) => addVectors(point, offset), joints);
  const placeJoint = (skeleton, joint, point) => ({ ...skeleton, points: skeleton.points.with(joint, point) });

  /** Rotate `joint` and its descendants about its parent, toward `target`. The neck rotates about the hips. */
  function rotateSubtree(skeleton, joint, target) {
    const pivot = joint === NECK ? getCenter(skeleton, HIPS) : skeleton.points[getParent(joint)];
    if (!pivot) return translate(skeleton, subtractVectors(target, skeleton.points[joint]), getSubtree(joint));
    const angle = getBearing(pivot, target) - getBearing(pivot, skeleton.points[joint]);
    const rotate = (point) => offsetPoint(pivot, getBearing(pivot, point) + angle, getDistance(pivot, point));
    return mapPoints(skeleton, rotate, joint === NECK ? UPPER_BODY : getSubtree(joint));
  }

  /**
   * Return in [-1, 1] how natural it is for `limb`'s middle joint to be on the positive side of the line from its root
   * to `endPoint`. Elbows bend down and outward, and knees up and forward.
   */
  function scoreBendSide(skeleton, limb, endPoint) {
    const [root, oppositeRoot, nose] = [limb[0], mirroredJoints[limb[0]], NOSE].map((joint) => skeleton.points[joint]);
    const earCenter = getCenter(skeleton, EARS);
    const outward = root[0] - (oppositeRoot ?? root)[0];
    const forward = nose && earCenter ? nose[0] - earCenter[0] : 0;
    const preferred = WRISTS.includes(limb[2]) ? [0.7 * Math.sign(outward - forward), 1] : [Math.sign(outward + 3 * forward), -1];
    return Math.sin(getBearing([0, 0], preferred) - getBearing(root, endPoint));
  }

  /**
   * Return 1 or -1: the side of the line from `limb`'s root to `target` on which its middle joint belongs.
   * A bent limb keeps its side, unless this move would make it unnatural.
   */
  function chooseBendSide(skeleton, limb, target) {
    const [root, middle, end] = limb.map((joint) => skeleton.points[joint]);
    const bend = Math.sin(getBearing(root, middle) - getBearing(root, end));
    const isStraight = Math.abs(bend) < Math.sin(toRadians(STRAIGHT_LIMB_DEGREES));
    const [wasNatural, staysNatural] = [end, target].map((point) => Math.sign(bend) * scoreBendSide(skeleton, limb, point) > MIN_BEND_SCORE);
    return (isStraight || (wasNatural && !staysNatural) ? Math.sign(scoreBendSide(skeleton, limb, target)) : Math.sign(bend)) || 1;
  }

  /** Two-bone inverse kinematics: move `limb`'s end as close to `target` as its bone lengths allow. */
  function solveLimb(skeleton, limb, target) {
    const [root, middle, end] = limb.map((joint) => skeleton.points[joint]);
    const [upperLength, lowerLength] = [getDistance(root, middle), getDistance(middle, end)];
    const reach = clamp(getDistance(root, target), Math.abs(upperLength - lowerLength) + 1e-6, upperLength + lowerLength);
    const cosine = (upperLength ** 2 + reach ** 2 - lowerLength ** 2) / (2 * upperLength * reach);
    const bearing = getBearing(root, target);
    const middleBearing = bearing + chooseBendSide(skeleton, limb, target) * Math.acos(clamp(cosine || 0, -1, 1));
    const bent = placeJoint(skeleton, limb[1], offsetPoint(root, middleBearing, upperLength));
    return placeJoint(bent, limb[2], offsetPoint(root, bearing, reach));
  }

  /** Move a hand to the chest's side of the body, unless the user set its depth. */
  function moveHandToChestSide(skeleton, [shoulder, , wrist]) {
    const [right, left] = SHOULDERS.map((joint) => skeleton.points[joint]);
    if (!skeleton.depth || skeleton.pinned[wrist] || !right || !left) return skeleton;
    const limit = skeleton.depth[shoulder] - HAND_DEPTH_OFFSET * (left[0] - right[0]);
    return { ...skeleton, depth: skeleton.depth.with(wrist, (left[0] > right[0] ? Math.min : Math.max)(skeleton.depth[wrist], limit)) };
  }

  /** Move `joint` toward `target`. With `lockBones`, all bones keep their length. */
  function dragJoint(skeleton, joint, target, lockBones) {
    const limb = findLimb(joint);
    let moved;
    if (!lockBones) moved = translate(skeleton, subtractVectors(target, skeleton.points[joint]), joint === NOSE ? HEAD : [joint]);
    else if ([...WRISTS, ...ANKLES].includes(joint) && limb.every((each) => skeleton.points[each])) moved = solveLimb(skeleton, limb, target);
    else moved = rotateSubtree(skeleton, joint, target);
    return limb && WRISTS.includes(limb[2]) && joint !== limb[0] ? moveHandToChestSide(moved, limb) : moved;
  }

  function scale(skeleton, factor) {
    const center = getCenter(skeleton);
    const scaled = mapPoints(skeleton, (point) => point.map((value, axis) => center[axis] + (value - center[axis]) * factor));
    return { ...scaled, depth: skeleton.depth?.map((z) => z * factor) ?? null };
  }

  function mirror(skeleton) {
    const axisX = getAxisX(skeleton);
    const entries = Object.entries(skeleton).map(([name, values]) => [name, values && mirroredJoints.map((joint) => values[joint])]);
    return mapPoints(Object.fromEntries(entries), ([x, y]) => [2 * axisX - x, y]);
  }

  /** Rotate `joints` about the vertical axis through (axisX, axisDepth). Positive `degrees` turn the front to the right. */
  function rotateYaw(skeleton, degrees, [axisX, axisDepth], joints) {
    const [cos, sin] = [Math.cos(toRadians(degrees)), Math.sin(toRadians(degrees))];
    const offsets = skeleton.points.map((point, joint) => [point ? point[0] - axisX : 0, skeleton.depth[joint] - axisDepth]);
    return {
      ...mapPoints(skeleton, ([, y], joint) => [axisX + offsets[joint][0] * cos - offsets[joint][1] * sin, y], joints),
      depth: offsets.map(([x, z], joint) => (joints.includes(joint) ? axisDepth + x * sin + z * cos : skeleton.depth[joint])),
    };
  }

  // In the next three functions `inferredPose` is the server's completion of `skeleton`: all joints, with depth.

  function turnBody(skeleton, degrees, inferredPose) {
    const { depth } = inferredPose;
    return rotateYaw({ ...skeleton, depth }, degrees, [getAxisX(skeleton), depth[NECK]], [...jointNames.keys()]);
  }

  function turnHead(skeleton, degrees, inferredPose) {
    const { points, depth } = inferredPose;
    const getYaw = ([right, left]) => Math.atan2(depth[left] - depth[right], points[left][0] - points[right][0]);
    const yaw = getYaw(EARS) - getYaw(SHOULDERS);
    const currentDegrees = (Math.atan2(Math.sin(yaw), Math.cos(yaw)) * 180) / Math.PI;
    if (Math.sign(degrees) * (currentDegrees + degrees) > MAX_HEAD_TURN_DEGREES) return skeleton;
    const withHead = { ...skeleton, depth, points: skeleton.points.map((point, joint) => (HEAD.includes(joint) ? points[joint] : point)) };
    return rotateYaw(withHead, degrees, [getCenter(withHead, EARS)[0], (depth[EARS[0]] + depth[EARS[1]]) / 2], HEAD);
  }

  /** Move the limb of `joint` in front of the body (`direction` -1) or behind it (1). */
  function setLimbDepth(skeleton, joint, direction, inferredPose) {
    const torsoLength = getDistance(inferredPose.points[NECK], getCenter(inferredPose, HIPS));
    const [depth, pinned] = [[...inferredPose.depth], [...skeleton.pinned]];
    const limb = findLimb(joint);
    limb.slice(1).forEach((limbJoint, index) => {
      // A leg must also pass the other leg.
      const obstacles = ANKLES.includes(limb[2]) ? [depth[NECK], depth[mirroredJoints[limbJoint]]] : [depth[NECK]];
      depth[limbJoint] = (direction > 0 ? Math.max : Math.min)(...obstacles) + direction * LIMB_DEPTH_OFFSETS[index] * torsoLength;
      pinned[limbJoint] = true;
    });
    return { ...skeleton, depth, pinned };
  }

  const toggleHidden = (skeleton, joint) => ({ ...skeleton, hidden: skeleton.hidden.with(joint, !skeleton.hidden[joint]) });
  const getHands = ({ shapes }) => WRISTS.map((joint) => shapes?.[joint] ?? null); // right and left
  const toShapes = (hands) => jointNames.map((_, joint) => hands[WRISTS.indexOf(joint)] ?? null);
  const setHand = (skeleton, index, shape) => ({ ...skeleton, shapes: toShapes(getHands(skeleton).with(index, shape)) });
  const fromPose = ({ points, depth, hands = [] }) => ({ points, depth, hidden: points.map(() => false), pinned: points.map(() => false), shapes: toShapes(hands) });
  const toPose = (skeleton) => ({ points: skeleton.points.map((point, joint) => (skeleton.hidden[joint] ? null : point)), depth: skeleton.depth, hands: getHands(skeleton) });
  const createEmpty = () => fromPose({ points: jointNames.map(() => null), depth: null });

  return { findLimb, isFacial, translate, placeJoint, dragJoint, scale, mirror, turnBody, turnHead, setLimbDepth, toggleHidden, getHands, setHand, fromPose, toPose, createEmpty };
}
