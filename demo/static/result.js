// The result panel: a fast preview of every change, followed by the best quality once the edit has ended.

/** Return the request parameters that describe `state`, with photo IDs in place of server keys. */
function getSceneParameters(state, operations) {
  const names = [...PHOTO_SLOTS, "views", "strokes", "background", "frame", "checkpoint"];
  return { ...Object.fromEntries(names.map((name) => [name, state[name]])), pose: state.skeleton && operations.toPose(state.skeleton) };
}

function createResultView({ store, library, operations }, onResult) {
  const image = $("#result");
  // Previews and final results have one request in flight each, always for the latest state. A drag therefore builds
  // no backlog, and doesn't wait for a final result that it has made obsolete.
  const stages = [
    { parameters: { quality: "fast", size: "preview" }, isInFlight: false, completedVersion: 0 },
    { parameters: { quality: "best", size: "view" }, isInFlight: false, completedVersion: 0 },
  ];
  const [previewStage, finalStage] = stages;
  let scene = null;
  let sceneVersion = 0;
  let failedVersion = null;
  let alignedBounds = null;

  const zoom = createImageZoom($("#result-panel"));
  zoom.attach($("#result-viewer"));
  zoom.addButtons($("#result-viewer"), "the result");
  addWipeSlider($("#result-viewer"), "Before and after");
  $("#show-before").onchange = ({ target }) => $("#result-viewer").classList.toggle("wiping", target.checked);

  /** Show the photo at its position in a result that covers `bounds`, which exceed the photo if the frame expands. */
  function alignBeforeImage(bounds) {
    if (String(bounds) === String(alignedBounds)) return;
    alignedBounds = bounds;
    const { image: href, frameSize: [width, height] } = library.getPhoto(scene.person).description;
    const svg = createElement("svg", { viewBox: bounds.join(" "), width: bounds[2], height: bounds[3] }, createElement("image", { href, width, height }));
    $("#result-before").src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  }

  function showResponse(response, quality) {
    alignBeforeImage(response.bounds);
    setAttributes(image, { src: response.image, "data-quality": quality }).hidden = false;
    $("#result-status").textContent = `${quality === "fast" ? "Preview" : "Best quality"}, ${response.milliseconds} ms`;
    onResult(response);
  }

  async function renderStage(stage) {
    const [version, { person }] = [sceneVersion, scene];
    stage.isInFlight = true;
    try {
      const response = await library.callWithPhotos("render_result", { ...scene, ...stage.parameters });
      // During a drag every preview is slightly behind the pointer, and is still the newest image.
      if (version === sceneVersion || (stage === previewStage && person === scene.person)) showResponse(response, stage.parameters.quality);
    } catch (error) {
      if (version === sceneVersion) {
        failedVersion = version;
        $("#result-status").textContent = "Not updated";
        if (!store.getState().jointsToDraw.length) showError(error); // a partly drawn skeleton is not an error
      }
    }
    Object.assign(stage, { isInFlight: false, completedVersion: version });
    requestNextStage();
  }

  function requestNextStage() {
    const isSettled = !scene.person || failedVersion === sceneVersion;
    const stage = isSettled ? null : stages.find(({ completedVersion }) => completedVersion !== sceneVersion);
    image.ariaBusy = Boolean(stage);
    if (stage && !stage.isInFlight && !(stage === finalStage && store.isTransient())) renderStage(stage);
  }

  store.subscribe(() => {
    const nextScene = getSceneParameters(store.getState(), operations);
    if (nextScene.person !== scene?.person) {
      const source = library.getPhoto(nextScene.person)?.description.image;
      for (const node of [image, $("#result-before")]) {
        node.hidden = !source;
        if (source) node.src = source;
        else node.removeAttribute("src");
      }
      $("#result-status").textContent = "";
      alignedBounds = null;
      zoom.setView(DEFAULT_VIEW);
    }
    if (failedVersion === sceneVersion || JSON.stringify(nextScene) !== JSON.stringify(scene)) [scene, sceneVersion] = [nextScene, sceneVersion + 1];
    requestNextStage();
  });
}
