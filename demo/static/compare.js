// The Compare tab: the Studio's inputs, rendered by each selected checkpoint.

const FALLBACK_PRESET = "walk";

/**
 * Return the Studio's `scene` once pending uploads have finished. An unchanged photo would bypass the network, so it
 * gets the pose of FALLBACK_PRESET, and `note` says so.
 */
async function getDemonstrationScene({ store, library, operations }) {
  const MAX_UNCHANGED_DISTANCE = 1; // pixels
  await waitForQueuedActions();
  const scene = getSceneParameters(store.getState(), operations);
  const ownPose = library.getPhoto(scene.person)?.description.pose;
  const hasMoved = (point, joint) => point && getDistance(point, ownPose.points[joint]) > MAX_UNCHANGED_DISTANCE;
  const hasNewPose = scene.pose && (scene.pose.points.some(hasMoved) || scene.pose.hands.some((hand, side) => hand && hand !== ownPose.hands[side]));
  if (hasNewPose || Object.keys(REFERENCE_TITLES).some((slot) => scene[slot])) return { scene, note: "" };
  scene.pose = await library.callWithPhotos("resolve_pose", { person: scene.person, frame: scene.frame, preset: FALLBACK_PRESET });
  return { scene, note: `The Studio has no new pose or garment yet, so this uses the “${FALLBACK_PRESET}” preset.` };
}

function createCompareView(context, onCatalogChange) {
  const { catalog, store, library } = context;
  const DEFAULT_GROUP_COUNT = 2;
  const selectedNames = new Set(catalog.checkpointGroups.slice(0, DEFAULT_GROUP_COUNT).flatMap(({ names }) => names));
  let scene = null;
  let results = new Map(); // for `scene`. Checkpoint name: { steps }, and later its response or `error`
  let renderQueue = Promise.resolve();
  let loadingPromise = Promise.resolve();
  let openCount = 0;

  const zoom = createImageZoom($("#compare"));
  zoom.addButtons($("#compare-tools"), "all results");
  const showPair = createPairView(zoom);

  const findCheckpoint = (name) => catalog.checkpoints.find((checkpoint) => checkpoint.name === name);
  const getSelectedNames = () => [...new Set(catalog.checkpointGroups.flatMap(({ names }) => names))].filter((name) => selectedNames.has(name));
  const updatePair = () => showPair(new Map(getSelectedNames().map((name) => [name, results.get(name)?.image]).filter(([, image]) => image)));

  /** A full model heads each of its tables, but has a checkbox in the first only. */
  function renderChoices() {
    const createChoice = (label, names, className) => {
      const onchange = ({ target: { checked } }) => {
        for (const name of names) selectedNames[checked ? "add" : "delete"](name);
        updateCards();
      };
      return createElement("label", { class: className }, createElement("input", { type: "checkbox", value: JSON.stringify(names), onchange }), label);
    };
    const remainingNames = new Set(catalog.checkpoints.map(({ name }) => name));
    const groups = catalog.checkpointGroups.map(({ title, names }) => {
      const ownNames = names.filter((name) => remainingNames.delete(name));
      const choices = ownNames.map((name) => createChoice(name, [name], "checkbox"));
      return createElement("div", { role: "group", "aria-label": title }, createChoice(title, ownNames, "checkbox group-choice"), ...choices);
    });
    $("#checkpoint-choices").replaceChildren(...groups);
    const { unreadableCheckpoints: files } = catalog;
    $("#unreadable-checkpoints").textContent = files.length ? `Unreadable, and therefore not listed: ${files.join(", ")}. The server's terminal says why.` : "";
  }

  /** Create a card for every checkpoint. The selection only hides them, so that no change to it redraws another card. */
  function createCards() {
    const sections = catalog.checkpointGroups.map(({ title, names, seedDifference }) => {
      const checkpoints = names.map(findCheckpoint);
      const headings = [...new Set(checkpoints.flatMap(({ scores }) => Object.keys(scores)))];
      const cards = checkpoints.map((checkpoint) => createCheckpointCard(zoom, checkpoint, headings));
      for (const card of cards) if (results.get(card.dataset.name)?.image) showCardResult(card, results.get(card.dataset.name));
      const explanation = createElement("p", { class: "hint" }, describeGroupScores(checkpoints, seedDifference));
      return createElement("section", { class: "panel" }, createElement("h2", {}, title), explanation, createElement("div", { class: "card-row" }, ...cards));
    });
    $("#cards").replaceChildren(...sections);
  }

  /** A checkpoint that can't render the scene shows its error in its card, beside the other results. */
  async function renderResult(name) {
    if (!scene || results.has(name) || !getSelectedNames().includes(name)) return;
    const result = { steps: findCheckpoint(name).steps };
    results.set(name, result);
    try {
      Object.assign(result, await library.callWithPhotos("render_result", { ...scene, checkpoint: name, size: "compare", quality: "best" }));
    } catch (error) {
      result.error = error;
      if (error instanceof LoginRequiredError) showError(error);
    }
    if (results.get(name) !== result) return;
    for (const card of $$(".card")) if (card.dataset.name === name) showCardResult(card, result);
    if (result.bounds) $("#compare-inputs svg")?.setAttribute("viewBox", result.bounds.join(" ")); // the frame may expand
    updatePair();
  }

  /** Show the cards of the selected checkpoints, and render those that are new. */
  function updateCards() {
    for (const checkbox of $$("#checkpoint-choices input")) {
      const states = JSON.parse(checkbox.value).map((name) => selectedNames.has(name));
      checkbox.checked = states.every(Boolean);
      checkbox.indeterminate = !checkbox.checked && states.some(Boolean);
    }
    const shownNames = new Set();
    for (const section of $$("#cards section")) {
      const cards = $$(".card", section);
      for (const card of cards) card.hidden = !selectedNames.has(card.dataset.name);
      const names = new Set(cards.filter(({ hidden }) => !hidden).map(({ dataset }) => dataset.name));
      section.hidden = names.isSubsetOf(shownNames);
      for (const name of names) shownNames.add(name);
    }
    for (const name of shownNames) renderQueue = renderQueue.then(() => renderResult(name)).catch(showError);
    updatePair();
  }

  function renderInputs({ points }) {
    const { image, frameSize } = library.getPhoto(scene.person).description;
    const viewBox = results.values().find(({ bounds }) => bounds)?.bounds ?? [0, 0, ...frameSize];
    const createFigure = (title, content) => createElement("figure", {}, createViewer(zoom, content), createElement("figcaption", {}, createElement("b", {}, title)));
    $("#compare-inputs").replaceChildren(
      createFigure("Source", createElement("img", { src: image, alt: "Source", draggable: false })),
      createFigure("Target pose", createPoseDiagram(catalog, points, viewBox.join(" "))),
    );
  }

  function clearCards() {
    [scene, results] = [null, new Map()];
    for (const selector of ["#cards", "#compare-inputs"]) $(selector).replaceChildren();
    zoom.setView(DEFAULT_VIEW);
    updatePair();
  }

  async function loadScene() {
    const openIndex = ++openCount;
    $("#compare").classList.add("loading");
    try {
      const listing = await callServer("list_checkpoints");
      const { scene: studioScene, note } = await getDemonstrationScene(context);
      const pose = await library.callWithPhotos("complete_pose", { person: studioScene.person, pose: studioScene.pose });
      if (openIndex !== openCount) return;
      Object.assign(catalog, listing);
      onCatalogChange();
      $("#compare-note").textContent = note;
      const nextScene = { ...studioScene, checkpoint: null };
      if (JSON.stringify(nextScene) !== JSON.stringify(scene)) clearCards();
      // Failures are retried, and a training run may have saved since.
      results = new Map([...results].filter(([name, { image, steps }]) => image && steps === findCheckpoint(name)?.steps));
      scene = nextScene;
      renderInputs(pose);
      renderChoices();
      createCards();
      updateCards();
    } catch (error) {
      if (openIndex === openCount) clearCards();
      throw error;
    } finally {
      if (openIndex === openCount) $("#compare").classList.remove("loading");
    }
  }

  createFigureExport(context, zoom, () => loadingPromise.then(() => scene), getSelectedNames);
  store.subscribe(() => !scene || library.hasPhotos(scene) || clearCards());
  $("#checkpoint-picker").open = matchMedia("(min-width: 641px)").matches;
  renderChoices();
  updateCards();

  return { open: () => (loadingPromise = runAction(loadScene, $("#checkpoint-picker"))) };
}
