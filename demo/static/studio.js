// The Studio tab: connects its panels, history buttons and downloads to the store.

function createStudio(context) {
  const { store, library, operations } = context;
  const { resolvePreset, refitPreset } = createPresets(context);
  const settings = createSettings(context, refitPreset);
  createPhotoInputs(context, resolvePreset);
  createBrush(context);
  createResultView(context, createEditor(context).showResult);
  const { discardOutput } = createTimeline(context);

  const fetchFile = async (method, format) => (await library.callWithPhotos(method, { ...getSceneParameters(store.getState(), operations), format })).file;
  const getFormat = () => $("#download-format").value;
  bindDownload($("#download"), () => (getFormat() === "mask" ? "shature-mask.png" : `shature.${getFormat()}`), () => fetchFile("export_image", getFormat()));
  bindDownload($("#export-json"), "pose.json", () => fetchFile("export_pose", "json"));
  bindDownload($("#export-controlnet"), "pose.png", () => fetchFile("export_pose", "png"));

  $("#undo").onclick = () => enqueueAction(store.undo);
  $("#redo").onclick = () => enqueueAction(store.redo);
  document.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || !["studio", "batch"].includes($(".shature").dataset.tab)) return;
    event.preventDefault();
    enqueueAction(event.shiftKey || key === "y" ? store.redo : store.undo);
  });

  store.subscribe(() => {
    const { past, future } = store.getHistory();
    $("#undo").disabled = !past.length;
    $("#redo").disabled = !future.length;
  });
  return { renderControls: settings.render, discardOutput };
}
