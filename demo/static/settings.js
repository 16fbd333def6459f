// The result's settings: background, frame and checkpoint.

function createSettings({ catalog, store, library }, refitPreset) {
  const [kindSelect, colorInput] = [$("#background-kind"), $("#background-color")];
  const commitChanges = (changes) => enqueueAction(() => store.commit(changes));

  function render() {
    const { background, frame, checkpoint } = store.getHistory().present;
    const isColor = background.startsWith("#");
    kindSelect.value = isColor ? "color" : background;
    colorInput.hidden = !isColor;
    if (isColor) colorInput.value = background;
    $("#background-upload").hidden = background !== "photo";
    $("#expand-frame").checked = frame === "expand";
    $(".shature").classList.toggle("transparent", background === "transparent");
    setCheckpointOptions($("#checkpoint"), catalog, checkpoint);
  }

  acceptFiles($("#result-panel"), (file) =>
    enqueueAction(async () => {
      const backgroundPhoto = await library.addPhoto("backgroundPhoto", await copyFile(file, catalog.maxUploadBytes));
      store.commit({ background: "photo", backgroundPhoto });
    }, $("#result-panel")),
  );
  kindSelect.onchange = ({ target: { value } }) => {
    if (value !== "photo") return commitChanges({ background: value === "color" ? colorInput.value : value, backgroundPhoto: null });
    render(); // the choice takes effect once a file is chosen
    $("#file-background").click();
  };
  colorInput.onchange = ({ target: { value } }) => commitChanges({ background: value });
  $("#checkpoint").onchange = ({ target: { value } }) => commitChanges({ checkpoint: value });
  $("#expand-frame").onchange = ({ target: { checked } }) => {
    const frame = checked ? "expand" : "keep";
    enqueueAction(async () => store.commit({ frame, ...(await refitPreset(frame)) }));
  };

  store.subscribe(() => store.isTransient() || render());
  return { render };
}
