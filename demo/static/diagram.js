// Stick figures of poses, for the preset buttons, Draw's joint guide and Compare's target pose.

/** Return an SVG of the pose with `points`, in a frame of `viewBox`. The head is filled if it faces away. */
function createPoseDiagram({ bones, jointNames }, points, viewBox) {
  const BODY_BONE_COUNT = 12; // the remaining bones connect the head's joints
  const findPoint = (name) => points[jointNames.indexOf(name)];
  const lines = bones.slice(0, BODY_BONE_COUNT).map(([parent, child]) => {
    const [[x1, y1], [x2, y2]] = [points[parent], points[child]];
    return createElement("line", { x1, y1, x2, y2 });
  });
  const [rightEar, leftEar] = [findPoint("right ear"), findPoint("left ear")];
  const [cx, cy] = addVectors(rightEar, leftEar).map((sum) => sum / 2);
  const r = 0.21 * getDistance(findPoint("neck"), findPoint("right hip"));
  const head = createElement("circle", { cx, cy, r, class: leftEar[0] > rightEar[0] ? "front" : "back" });
  return createElement("svg", { viewBox, class: "diagram", "aria-hidden": true }, ...lines, head);
}

const createPresetDiagram = (catalog, name) => createPoseDiagram(catalog, catalog.presets[name].points, "0 90 704 900");
