// The brush in the photo panel. A stroke is { label, radius, points } in the photo's pixels: it assigns a label, or
// with the label "protect" keeps the region as photographed.

function createBrush({ catalog, store, library }) {
  const LABEL_TITLES = { protect: "Protect from change", upper: "Top", face: "Face, neck", bag: "Carried object" };
  const MIN_POINT_DISTANCE = 0.25; // in radii
  const [panel, svg] = [$("#photo-panel"), $("#brush-canvas")];
  const [labelImage, labelStrokes, protectStrokes] = [createElement("image"), createElement("g"), createElement("g", { class: "protected" })];
  const cursor = createElement("circle", { class: "cursor" });
  svg.append(createElement("g", { class: "labels" }, labelImage, labelStrokes), protectStrokes, cursor);
  let stroke = null; // in progress
  let loadedPersonId = null;

  const isOpen = () => panel.classList.contains("brushing");
  const getPerson = () => library.getPhoto(store.getState().person)?.description;
  const getRadius = () => Math.max(1, Math.round(($("#brush-size").valueAsNumber * Math.max(...getPerson().frameSize)) / 1000));

  const zoom = createImageZoom(panel);
  zoom.attach($(".viewport", panel), { shouldPan: (event) => event.shiftKey, isEnabled: isOpen });
  zoom.addButtons($(".viewport", panel), "the photo");

  function createStrokeLine({ label, radius, points }) {
    const attributes = { points: [points[0], ...points].join(" "), "stroke-width": 2 * radius };
    return createElement("polyline", label === "protect" ? attributes : { ...attributes, stroke: catalog.labelColors[label] });
  }

  function renderStrokes() {
    const strokes = [...store.getState().strokes, ...(stroke ? [stroke] : [])];
    labelStrokes.replaceChildren(...strokes.filter(({ label }) => label !== "protect").map(createStrokeLine));
    protectStrokes.replaceChildren(...strokes.filter(({ label }) => label === "protect").map(createStrokeLine));
    $("#brush-clear").disabled = !strokes.length;
  }

  function setOpen(shouldOpen) {
    panel.classList.toggle("brushing", shouldOpen);
    $("#brush-toggle").ariaPressed = shouldOpen;
    zoom.setView(DEFAULT_VIEW);
  }

  async function loadLabels() {
    const { person } = store.getState();
    if (person && person === loadedPersonId) return;
    const { image } = await library.callWithPhotos("get_labels", { person });
    const [width, height] = library.getPhoto(person).description.frameSize;
    setAttributes(labelImage, { href: image, width, height });
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    loadedPersonId = person;
  }

  // The zoom controller captures the pointer, so the events after `pointerdown` arrive at the viewport.
  function handlePointer(event) {
    if (!isOpen()) return;
    const point = toSvgPoint(svg, event).map(Math.round);
    setAttributes(cursor, { cx: point[0], cy: point[1], r: getRadius() });
    if (event.type === "pointerdown") {
      const shouldPaint = event.isPrimary && !event.button && !event.shiftKey && svg.contains(event.target);
      stroke = shouldPaint ? { label: $("#brush-label").value, radius: getRadius(), points: [point] } : null;
    } else if (stroke && getDistance(point, stroke.points.at(-1)) > MIN_POINT_DISTANCE * stroke.radius) {
      stroke.points.push(point);
    } else return;
    renderStrokes();
  }

  function finishStroke({ type }) {
    const finished = stroke;
    stroke = null;
    if (finished && type === "pointerup") {
      clearError();
      store.commit({ strokes: [...store.getState().strokes, finished] });
    } else renderStrokes();
  }

  Object.assign($(".viewport", panel), { onpointerdown: handlePointer, onpointermove: handlePointer, onpointerup: finishStroke, onpointercancel: finishStroke });
  for (const label of ["protect", ...Object.keys(catalog.labelColors)]) {
    $("#brush-label").append(createElement("option", { value: label }, LABEL_TITLES[label] ?? capitalize(label)));
  }
  $("#brush-label").onchange = ({ target: { value } }) => panel.style.setProperty("--brush-color", catalog.labelColors[value] ?? null);
  $("#brush-clear").onclick = () => enqueueAction(() => store.commit({ strokes: [] }));
  $("#brush-toggle").onclick = () =>
    enqueueAction(async () => {
      if (!isOpen()) await loadLabels();
      setOpen(!isOpen());
    }, panel);

  store.subscribe(() => {
    if (store.isTransient()) return;
    if (store.getState().person !== loadedPersonId) {
      [stroke, loadedPersonId] = [null, null];
      labelImage.removeAttribute("href");
      setOpen(false);
    }
    renderStrokes();
  });
}
