// The skeleton editor: displays the store's skeleton and turns gestures and buttons into edits of it.

function createEditor({ catalog, store, library, operations }) {
  const DEFAULT_HINT = "Drag a joint, or the background to move the figure.";
  const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const HIT_RADIUS_PIXELS = { touch: 28, other: 16 };
  const DRAG_THRESHOLD_PIXELS = 3; // a smaller movement is a click
  const BODY_TURN_DEGREES = 22.5;
  const HEAD_TURN_DEGREES = 15;
  const SCALE_STEP = 1.08;
  const DRAWABLE_JOINTS = [...catalog.jointNames.keys()].filter((joint) => !operations.isFacial(joint));

  const svg = $("#editor");
  const handSelects = [$("#right-hand"), $("#left-hand")];
  let selectedJoint = null;
  let drag = null; // { pointerId, joint, history, startPoint, startSkeleton, hasMoved }
  let inferredPoints = null; // of the latest result; they show where the server placed missing joints

  const photoImage = createElement("image", { class: "source" });
  const resultImage = createElement("image", { class: "result" });
  const lines = catalog.bones.map((_, index) => createElement("line", { stroke: catalog.colors[index] }));
  const handles = catalog.jointNames.map((name, joint) => {
    const attributes = { tabindex: 0, role: "button", "aria-label": name, fill: catalog.colors[joint], onfocus: () => selectJoint(joint) };
    return createElement("circle", attributes, createElement("title", {}, name));
  });
  svg.append(photoImage, resultImage, ...lines, ...handles);

  const guidePreset = "stand" in catalog.presets ? "stand" : Object.keys(catalog.presets)[0];
  const guideMarker = createElement("circle", { r: 42, class: "marker" });
  $("#draw-guide").prepend(createPresetDiagram(catalog, guidePreset));
  $("#draw-guide svg").append(guideMarker);

  const getPerson = () => library.getPhoto(store.getState().person)?.description;
  const getSkeleton = () => store.getState().skeleton ?? operations.fromPose(getPerson().pose);
  const isDrawing = () => store.getState().jointsToDraw.length > 0;

  /** Return the joints' positions on display: the skeleton's, and inferred ones for joints that were not drawn. */
  const getDisplayedPoints = () =>
    getSkeleton().points.map((point, joint) => point ?? (isDrawing() || operations.isFacial(joint) ? null : (inferredPoints?.[joint] ?? null)));

  /** Return the skeleton with `joint` added at its displayed position if it was missing. */
  const includeJoint = (joint) => operations.placeJoint(getSkeleton(), joint, getDisplayedPoints()[joint]);

  // The view

  const zoom = createZoomController(render, { minScale: 0.25, constrainView: (view) => view });
  zoom.attach(svg, { shouldPan: () => Boolean(getPerson()) && !drag });
  zoom.addButtons($("#pose-panel .viewport"), "the skeleton", fitView);

  /** Return the screen pixels per photo pixel at which the photo fits the editor. */
  const getFitScale = ([width, height]) => Math.min(svg.clientWidth / width, svg.clientHeight / height) || 1;
  const getPixelSize = () => 1 / (getFitScale(getPerson().frameSize) * zoom.getView().scale);

  /** Show the whole photo and every joint, including those outside the photo. */
  function fitView() {
    if (!getPerson()) return;
    const { frameSize } = getPerson();
    const margin = 0.03 * frameSize[1];
    const [[left, right], [top, bottom]] = frameSize.map((length, axis) => {
      const values = getDisplayedPoints().filter(Boolean).map((point) => point[axis]);
      return [Math.min(0, ...values.map((value) => value - margin)), Math.max(length, ...values.map((value) => value + margin))];
    });
    const scale = getFitScale([right - left, bottom - top]);
    const x = ((frameSize[0] - left - right) * scale) / 2 / svg.clientWidth;
    const y = ((frameSize[1] - top - bottom) * scale) / 2 / svg.clientHeight;
    zoom.setView({ scale: scale / getFitScale(frameSize), x, y });
  }

  function renderSkeleton() {
    const [width, height] = getPerson().frameSize;
    const [{ x, y }, pixelSize] = [zoom.getView(), getPixelSize()];
    const [viewWidth, viewHeight] = [svg.clientWidth * pixelSize, svg.clientHeight * pixelSize];
    if (viewWidth) svg.setAttribute("viewBox", [width / 2 - (x + 0.5) * viewWidth, height / 2 - (y + 0.5) * viewHeight, viewWidth, viewHeight].join(" "));
    const [skeleton, points] = [getSkeleton(), getDisplayedPoints()];
    const isInferred = (joint) => skeleton.hidden[joint] || !skeleton.points[joint];
    catalog.bones.forEach((joints, index) => {
      const [start, end] = joints.map((joint) => points[joint]);
      lines[index].style.display = start && end ? "" : "none";
      lines[index].classList.toggle("inferred", joints.some(isInferred));
      lines[index].classList.toggle("facial", operations.isFacial(joints[1]));
      if (start && end) setAttributes(lines[index], { x1: start[0], y1: start[1], x2: end[0], y2: end[1] });
    });
    points.forEach((point, joint) => {
      handles[joint].style.display = point ? "" : "none";
      handles[joint].classList.toggle("inferred", isInferred(joint));
      handles[joint].classList.toggle("selected", joint === selectedJoint);
      if (point) setAttributes(handles[joint], { cx: point[0], cy: point[1], r: (operations.isFacial(joint) ? 2.5 : 6) * pixelSize });
    });
  }

  function getHint() {
    if (!getPerson()) return "";
    if (isDrawing()) return `Click where the person's ${catalog.jointNames[store.getState().jointsToDraw[0]]} goes.`;
    if (DRAWABLE_JOINTS.some((joint) => !getSkeleton().points[joint])) return "Dashed joints are estimates: drag one to add it.";
    return zoom.getView().scale > 1 ? "Drag a joint, or the background to pan." : DEFAULT_HINT;
  }

  function render() {
    const hasSelection = Boolean(getPerson() && selectedJoint !== null && getSkeleton().points[selectedJoint]);
    if (getPerson()) renderSkeleton();
    $("#hide-joint").disabled = !hasSelection;
    $("#hide-joint").textContent = hasSelection && getSkeleton().hidden[selectedJoint] ? "Restore joint" : "Hide joint";
    $("#limb-front").disabled = $("#limb-behind").disabled = !(hasSelection && operations.findLimb(selectedJoint));
    handSelects.forEach((select, index) => (select.value = (getPerson() && operations.getHands(getSkeleton())[index]) ?? ""));
    $("#skip-joint").hidden = $("#draw-guide").hidden = !isDrawing();
    $("#draw").textContent = isDrawing() ? "Done" : "Draw";
    $("#editor-hint").textContent = getHint();
    if (!isDrawing()) return;
    const [cx, cy] = catalog.presets[guidePreset].points[store.getState().jointsToDraw[0]];
    setAttributes(guideMarker, { cx, cy });
  }

  function selectJoint(joint) {
    selectedJoint = joint;
    render();
  }

  let [displayedPersonId, displayedPreset, displayedFrame] = [null, null, null];
  store.subscribe(() => {
    if (store.getState().person !== displayedPersonId) {
      [displayedPersonId, selectedJoint, inferredPoints] = [store.getState().person, null, null];
      const { image = "", frameSize: [width, height] = [0, 0] } = getPerson() ?? {};
      for (const node of [photoImage, resultImage]) setAttributes(node, { href: image, x: 0, y: 0, width, height });
      zoom.setView(DEFAULT_VIEW);
    }
    // A preset may reach beyond the photo if the frame expands.
    const { preset, frame } = store.getState();
    if (preset !== displayedPreset && [frame, displayedFrame].includes("expand")) fitView();
    [displayedPreset, displayedFrame] = [preset, frame];
    render();
  });
  new ResizeObserver(render).observe(svg);

  // Gestures

  const toPhotoPoint = (event) => toSvgPoint(svg, event);

  /** Return the joint nearest to `point` within `radiusPixels` on screen, or null. Eyes and ears are smaller targets. */
  function findJointAt(point, radiusPixels) {
    const distances = getDisplayedPoints().map((other, joint) => (other ? getDistance(point, other) * (operations.isFacial(joint) ? 2.5 : 1) : Infinity));
    const minDistance = Math.min(...distances);
    return minDistance < radiusPixels * getPixelSize() ? distances.indexOf(minDistance) : null;
  }

  function cancelDrag() {
    drag = null;
    if (store.isTransient()) store.setTransient(null);
  }

  // This listener captures, so that the zoom controller's sees whether a drag has started.
  svg.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary) return cancelDrag(); // a second finger pinches
    if (!getPerson() || event.button) return;
    const startPoint = toPhotoPoint(event);
    const joint = isDrawing() ? null : findJointAt(startPoint, HIT_RADIUS_PIXELS[event.pointerType] ?? HIT_RADIUS_PIXELS.other);
    if (joint === null && (event.shiftKey || (zoom.getView().scale > 1 && !isDrawing()))) return;
    event.preventDefault();
    const startSkeleton = joint === null ? getSkeleton() : includeJoint(joint);
    drag = { pointerId: event.pointerId, joint, history: store.getHistory(), startPoint, startSkeleton, hasMoved: false };
    handles[joint]?.focus({ preventScroll: true });
    selectJoint(joint);
  }, { capture: true });

  // A finger on a joint drags it. Elsewhere a vertical swipe scrolls the page, and the browser cancels the drag.
  svg.addEventListener("touchstart", (event) => drag && drag.joint !== null && event.preventDefault(), { passive: false });

  svg.onpointermove = (event) => {
    if (drag?.pointerId !== event.pointerId) return;
    if (drag.history !== store.getHistory()) return cancelDrag(); // a queued action changed the state
    const { joint, startPoint, startSkeleton } = drag;
    const offset = subtractVectors(toPhotoPoint(event), startPoint);
    drag.hasMoved ||= Math.hypot(...offset) > DRAG_THRESHOLD_PIXELS * getPixelSize();
    if (!drag.hasMoved || isDrawing()) return;
    if (!store.isTransient()) clearError();
    // A joint moves on from its current position, so that a limb keeps the bend that it acquired during the drag.
    const skeleton =
      joint === null
        ? operations.translate(startSkeleton, offset)
        : operations.dragJoint(store.isTransient() ? getSkeleton() : startSkeleton, joint, addVectors(startSkeleton.points[joint], offset), $("#lock-bones").checked);
    store.setTransient({ skeleton });
  };

  svg.onpointerup = (event) => {
    if (drag?.pointerId !== event.pointerId) return;
    drag = null;
    if (store.isTransient()) store.commit({ skeleton: getSkeleton() });
    else if (isDrawing()) {
      const [joint, ...jointsToDraw] = store.getState().jointsToDraw;
      store.commit({ skeleton: operations.placeJoint(getSkeleton(), joint, toPhotoPoint(event)), jointsToDraw });
    }
  };
  svg.onpointercancel = cancelDrag;

  // Buttons and keys

  /** Queue `transform`, which maps the skeleton to a new one or to a promise of one. */
  function editSkeleton(transform) {
    enqueueAction(async () => {
      if (getPerson() && getSkeleton().points.some(Boolean)) store.commit({ skeleton: await transform(getSkeleton()) });
    });
  }

  /** Queue an edit that needs all joints and their depth, and ask the server for them if `skeleton` lacks any. */
  function editInDepth(transform) {
    editSkeleton(async (skeleton) => {
      const isComplete = skeleton.depth && skeleton.points.every(Boolean);
      const parameters = { person: store.getState().person, pose: operations.toPose(skeleton) };
      return transform(skeleton, isComplete ? skeleton : await library.callWithPhotos("complete_pose", parameters));
    });
  }

  const toggleSelectedJoint = (joint = selectedJoint) => editSkeleton((skeleton) => operations.toggleHidden(skeleton, joint));
  const setSelectedLimbDepth = (direction, joint = selectedJoint) =>
    editInDepth((skeleton, inferredPose) => operations.setLimbDepth(skeleton, joint, direction, inferredPose));

  svg.onkeydown = (event) => {
    const [joint, direction] = [selectedJoint, ARROW_DIRECTIONS[event.key]];
    if (joint === null || !(direction || ["Delete", "Backspace"].includes(event.key))) return;
    event.preventDefault();
    if (!direction) return toggleSelectedJoint();
    editSkeleton((skeleton) => {
      const point = getDisplayedPoints()[joint];
      const step = (getPerson().frameSize[1] / 100) * (event.shiftKey ? 5 : 1);
      const offset = direction.map((value) => value * step);
      return point ? operations.dragJoint(includeJoint(joint), joint, addVectors(point, offset), $("#lock-bones").checked) : skeleton;
    });
  };

  for (const [side, sign] of [["left", -1], ["right", 1]]) {
    $(`#turn-${side}`).onclick = () => editInDepth((skeleton, inferredPose) => operations.turnBody(skeleton, sign * BODY_TURN_DEGREES, inferredPose));
    $(`#turn-head-${side}`).onclick = () => editInDepth((skeleton, inferredPose) => operations.turnHead(skeleton, sign * HEAD_TURN_DEGREES, inferredPose));
  }
  handSelects.forEach((select, index) => {
    const side = ["Right", "Left"][index];
    select.append(...["", ...catalog.handShapes].map((value) => createElement("option", { value }, `${side}: ${formatName(value) || "as is"}`)));
    select.onchange = ({ target: { value } }) => editSkeleton((skeleton) => operations.setHand(skeleton, index, value || null));
  });
  $("#limb-front").onclick = () => setSelectedLimbDepth(-1);
  $("#limb-behind").onclick = () => setSelectedLimbDepth(1);
  $("#hide-joint").onclick = () => toggleSelectedJoint();
  $("#mirror").onclick = () => editSkeleton(operations.mirror);
  $("#scale-down").onclick = () => editSkeleton((skeleton) => operations.scale(skeleton, 1 / SCALE_STEP));
  $("#scale-up").onclick = () => editSkeleton((skeleton) => operations.scale(skeleton, SCALE_STEP));
  $("#reset").onclick = () => enqueueAction(() => store.commit({ skeleton: null, jointsToDraw: [] }));
  $("#skip-joint").onclick = () => enqueueAction(() => store.commit({ jointsToDraw: store.getState().jointsToDraw.slice(1) }));
  $("#draw").onclick = () =>
    enqueueAction(() => {
      if (!getPerson()) return;
      [selectedJoint, inferredPoints] = [null, null];
      store.commit(isDrawing() ? { jointsToDraw: [] } : { skeleton: operations.createEmpty(), jointsToDraw: DRAWABLE_JOINTS });
    });

  return {
    /** Display a `render_result` response: its inferred joints, and on narrow screens its image. */
    showResult({ image, pose, bounds: [x, y, width, height] }) {
      inferredPoints = pose.points;
      setAttributes(resultImage, { href: image, x, y, width, height });
      render();
    },
  };
}
