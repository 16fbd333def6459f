// The preset buttons and the import of a pose. A stance replaces the pose, and a gesture adds to it.
// The state's `preset` is { stance, gesture, basePose, skeleton }, where `basePose` is the pose under a gesture without
// a stance. It applies for as long as its `skeleton` is the state's.

function createPresets({ catalog, store, library, operations }) {
  function getActivePreset() {
    const { preset, skeleton } = store.getState();
    return preset && preset.skeleton === skeleton ? preset : null;
  }

  /** Return the state changes that show `stance`, `gesture` or both on `person`. */
  async function resolvePreset({ stance = null, gesture = null, basePose = null }, { person, frame } = store.getState()) {
    const name = [stance, gesture].filter(Boolean).join("+");
    const pose = name ? await library.callWithPhotos("resolve_pose", { person, frame, preset: name, pose: basePose }) : basePose;
    const skeleton = pose && operations.fromPose(pose);
    return { skeleton, preset: { stance, gesture, basePose, skeleton }, jointsToDraw: [] };
  }

  /** A gesture replaces the active one, and a second click removes it. */
  function choosePreset(name) {
    if (!catalog.gestures.includes(name)) return { stance: name };
    const { skeleton, jointsToDraw } = store.getState();
    const base = getActivePreset() ?? { basePose: skeleton && !jointsToDraw.length ? operations.toPose(skeleton) : null };
    return { ...base, gesture: base.gesture === name ? null : name };
  }

  for (const name of Object.keys(catalog.presets)) {
    const onclick = () => enqueueAction(async () => store.commit(await resolvePreset(choosePreset(name))), $("#pose-panel"));
    const button = createElement("button", { "data-preset": name, onclick }, createPresetDiagram(catalog, name), formatName(name));
    $(catalog.gestures.includes(name) ? "#gestures" : "#stances").append(button);
  }

  acceptFiles($("#pose-panel"), (file) =>
    enqueueAction(async () => {
      const { person, frame } = store.getState();
      const pose = await library.callWithPhotos("resolve_pose", { person, frame, ...(await encodeFile(await copyFile(file, catalog.maxUploadBytes))) });
      store.commit({ skeleton: operations.fromPose(pose), jointsToDraw: [] });
    }, $("#pose-panel")),
  );

  store.subscribe(() => {
    const { stance, gesture } = getActivePreset() ?? {};
    for (const button of $$("[data-preset]")) button.ariaPressed = [stance, gesture].includes(button.dataset.preset);
  });

  /** Return the state changes that fit the active preset, if there is one, to another `frame` setting. */
  const refitPreset = async (frame) => (getActivePreset() ? resolvePreset(getActivePreset(), { ...store.getState(), frame }) : {});
  return { resolvePreset, refitPreset };
}
