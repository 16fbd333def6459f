// The Inside tab: the intermediate images of one checkpoint for the Studio's inputs.

function createInsideView(context) {
  const { catalog, store, library } = context;
  const checkpointSelect = $("#inside-checkpoint");
  const zoom = createImageZoom($("#inside"));
  zoom.addButtons($("#inside-tools"), "all stages");
  let shownScene = null;
  let openCount = 0;

  function createKey(entries) {
    const createEntry = ([meaning, colors]) => {
      const swatch = createElement("i", { class: colors.length > 1 ? "gradient" : "" });
      swatch.style.background = colors.length > 1 ? `linear-gradient(to right, ${colors.join(", ")})` : colors[0];
      return createElement("span", {}, swatch, meaning);
    };
    return createElement("div", { class: "key" }, ...entries.map(createEntry));
  }

  /** A view without a text of its own is a feature map, which its section explains. */
  function createFigure({ title, text, key, image: src }) {
    const size = createElement("small");
    const onload = ({ target }) => (size.textContent = ` ${target.naturalWidth} × ${target.naturalHeight}`);
    const image = createElement("img", { src, alt: title, draggable: false, class: text ? "" : "feature-map", onload });
    const caption = createElement("figcaption", {}, createElement("b", {}, title), size, createElement("p", {}, text), createKey(key));
    return createElement("figure", {}, createViewer(zoom, image), caption);
  }

  function createSection({ title, text, key, views }) {
    const figures = createElement("div", { class: "stage-row" }, ...views.map(createFigure));
    return createElement("section", { class: "panel" }, createElement("h2", {}, title), createElement("p", {}, text), createKey(key), figures);
  }

  function clearStages() {
    shownScene = null;
    $("#stages").replaceChildren();
    $("#inside-note").textContent = "";
  }

  /** Show the stages of the checkpoint `name`, by default the Studio's. */
  async function loadStages(name) {
    const openIndex = ++openCount;
    clearStages();
    const { scene, note } = await getDemonstrationScene(context);
    if (openIndex !== openCount) return;
    const checkpoint = name ?? scene.checkpoint;
    const { removes, about } = catalog.checkpoints.find((each) => each.name === checkpoint) ?? {};
    setCheckpointOptions(checkpointSelect, catalog, checkpoint);
    $("#inside-title").textContent = `The stages of “${checkpoint}”`;
    $("#inside-note").textContent = [about && `${about}.`, removes, note].filter(Boolean).join(" ");
    const { sections } = await library.callWithPhotos("inspect_stages", { ...scene, checkpoint });
    if (openIndex !== openCount || !library.hasPhotos(scene)) return;
    shownScene = scene;
    $("#stages").replaceChildren(...sections.map(createSection));
  }

  const open = (name) => runAction(() => loadStages(name), $("#inside"));
  checkpointSelect.onchange = () => open(checkpointSelect.value);
  setCheckpointOptions(checkpointSelect, catalog, store.getState().checkpoint);
  store.subscribe(() => !shownScene || library.hasPhotos(shownScene) || clearStages());
  return { open };
}
