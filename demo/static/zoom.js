// Zoom and pan gestures, and the wipe between two images.

const DEFAULT_VIEW = Object.freeze({ scale: 1, x: 0, y: 0 }); // x and y: the content's offset, in container sizes
const MAX_ZOOM = 8;
const ZOOM_STEP = 1.5;

/**
 * Return a controller of one view, which any number of containers can share. It calls `onChange(view)`.
 * `constrainView` limits each new view; by default the content keeps covering its container.
 */
function createZoomController(onChange, { minScale = 1, constrainView = constrainToContainer } = {}) {
  let view = DEFAULT_VIEW;

  function setView(nextView) {
    view = constrainView(nextView);
    onChange(view);
  }

  /** Multiply the scale by `factor`, keeping the content at `anchor` (from the center, in container sizes) in place. */
  function zoomBy(factor, [anchorX, anchorY] = [0, 0]) {
    const scale = clamp(view.scale * factor, Math.min(minScale, view.scale), MAX_ZOOM);
    const ratio = scale / view.scale;
    setView({ scale, x: anchorX + (view.x - anchorX) * ratio, y: anchorY + (view.y - anchorY) * ratio });
  }

  /** `shouldPan(event)` decides whether a single pointer pans. With `wheelNeedsCtrl`, a plain wheel scrolls the page. */
  function attach(container, { shouldPan = () => view.scale > 1, wheelNeedsCtrl = false, isEnabled = () => true } = {}) {
    const positions = new Map(); // by pointer ID
    let isPanning = false;

    function getPosition({ clientX, clientY }) {
      const { left, top, width, height } = container.getBoundingClientRect();
      return [(clientX - left) / width - 0.5, (clientY - top) / height - 0.5];
    }

    const getCentroid = () => [...positions.values()].reduce(addVectors).map((sum) => sum / positions.size);
    const getSpan = () => (positions.size > 1 ? getDistance(...positions.values()) : 1);

    const listen = (type, listener) => container.addEventListener(type, (event) => isEnabled() && listener(event), { passive: false });
    listen("wheel", (event) => {
      if (wheelNeedsCtrl && !event.ctrlKey) return;
      event.preventDefault();
      zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 160), getPosition(event));
    });
    listen("pointerdown", (event) => {
      if (event.target.closest("button, [role=slider], [role=button]:not(circle)")) return;
      positions.set(event.pointerId, getPosition(event));
      isPanning = positions.size > 1 || shouldPan(event);
      container.setPointerCapture(event.pointerId);
    });
    listen("pointermove", (event) => {
      if (!positions.has(event.pointerId)) return;
      const [previousCentroid, previousSpan] = [getCentroid(), getSpan()];
      positions.set(event.pointerId, getPosition(event));
      if (!isPanning) return;
      const [dx, dy] = subtractVectors(getCentroid(), previousCentroid);
      view = { ...view, x: view.x + dx, y: view.y + dy };
      zoomBy(getSpan() / previousSpan || 1, getCentroid());
    });
    for (const type of ["pointerup", "pointercancel"]) listen(type, (event) => positions.delete(event.pointerId));
    // One finger scrolls the page, unless it pans.
    listen("touchmove", (event) => isPanning && positions.size && event.cancelable && event.preventDefault());
  }

  /** Add zoom buttons to `parent`. Their labels end in `subject`, and the last one calls `fitView`. */
  function addButtons(parent, subject, fitView = () => setView(DEFAULT_VIEW)) {
    const createButton = (text, label, onclick) => createElement("button", { title: label, "aria-label": label, onclick }, text);
    const buttons = [
      createButton("+", `Zoom in on ${subject}`, () => zoomBy(ZOOM_STEP)),
      createButton("−", `Zoom out of ${subject}`, () => zoomBy(1 / ZOOM_STEP)),
      createButton("Fit", `Fit ${subject}`, fitView),
    ];
    parent.append(createElement("span", { class: "tools zoom-buttons" }, ...buttons));
  }

  return { getView: () => view, setView, attach, addButtons };
}

function constrainToContainer({ scale, x, y }) {
  const limit = (scale - 1) / 2;
  return { scale, x: clamp(x, -limit, limit), y: clamp(y, -limit, limit) };
}

/** Return a zoom controller for the images of all `.viewer` elements in `root`. */
function createImageZoom(root) {
  return createZoomController(({ scale, x, y }) => {
    root.style.setProperty("--view", `translate(${100 * x}%, ${100 * y}%) scale(${scale})`);
    root.classList.toggle("zoomed", scale > 1);
  });
}

/** Add a divider to `viewer` that sets how much of its `.wipe-layer` is visible. Unless a drag pans, it moves the divider. */
function addWipeSlider(viewer, label) {
  const KEY_STEP_PERCENT = 5;
  const slider = createElement("div", { class: "wipe-slider", role: "slider", tabindex: 0, "aria-label": label });

  function setPosition(percent) {
    setAttributes(slider, { "aria-valuenow": clamp(percent, 0, 100) });
    viewer.style.setProperty("--wipe", `${slider.ariaValueNow}%`);
  }

  let pointerId = null; // of the drag in progress
  function followPointer(event) {
    const { left, width } = viewer.getBoundingClientRect();
    if (event.pointerId === pointerId) setPosition((100 * (event.clientX - left)) / width);
  }

  viewer.addEventListener("pointerdown", (event) => {
    const isOnImage = viewer.matches(".wiping:not(.zoomed *)") && !event.target.closest("button");
    pointerId = event.isPrimary && (event.target === slider || isOnImage) ? event.pointerId : null;
    if (pointerId === null) return;
    viewer.setPointerCapture(pointerId);
    if (event.pointerType === "mouse") followPointer(event); // a touch may be the start of a scroll
  });
  viewer.addEventListener("pointermove", followPointer);
  for (const type of ["pointerup", "pointercancel"]) viewer.addEventListener(type, () => (pointerId = null));
  slider.onkeydown = ({ key }) => setPosition(Number(slider.ariaValueNow) + KEY_STEP_PERCENT * ((key === "ArrowRight") - (key === "ArrowLeft")));
  setPosition(50);
  viewer.append(slider);
}
