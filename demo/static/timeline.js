// The timeline: key poses or a video's motion, played over the result and exported as a file.

function createTimeline({ catalog, store, library, operations }) {
  const [image, scrubber, playButton] = [$("#playback"), $("#playback-position"), $("#play")];
  const keyDiagrams = new WeakMap(); // by key pose
  let clip = null; // { signature, frames, fps }; `fps` is set once all frames have arrived
  let playbackController = null; // of the task that renders `clip`
  let timer = null;
  let taskController = null; // of the task in progress

  /** Without key poses, the animation goes from the photo's pose to the current one. */
  function getParameters(state = store.getState()) {
    const { pose, ...scene } = { ...getSceneParameters(state, operations), quality: "fast" }; // the generator adds flicker
    if (state.video) return { ...scene, track: state.video.track };
    const keyPoses = state.keyPoses.map(({ skeleton }) => skeleton && operations.toPose(skeleton));
    return { ...scene, keyPoses: keyPoses.length ? keyPoses : [pose], secondsPerPose: state.secondsPerPose };
  }

  /** Run a server task with its progress and a Cancel button. It replaces a pending playback, but no other task. */
  async function runTimelineTask(start, { onUpdate = () => {}, controller = new AbortController() } = {}) {
    if (taskController?.signal.aborted === false && taskController !== playbackController) throw new UserError("A video is still being processed: wait for it, or cancel it.");
    taskController?.abort();
    taskController = controller;
    const showUpdate = (update) => {
      if (update.frameCount) $("#timeline-status").textContent = `Frame ${update.completedCount} of ${update.frameCount}`;
      if (update.seconds) $("#timeline-status").textContent = `Tracked ${update.seconds.toFixed(1)} s`;
      onUpdate(update);
    };
    $("#timeline-status").textContent = "Starting";
    $("#timeline-progress").hidden = false;
    try {
      return await runServerTask(start, showUpdate, controller.signal);
    } finally {
      if (taskController === controller) [taskController, $("#timeline-progress").hidden] = [null, true];
    }
  }

  // Playback

  function showFrame(index) {
    Object.assign(scrubber, { max: clip.frames.length - 1, value: index, disabled: false });
    Object.assign(image, { src: clip.frames[index], hidden: false });
  }

  function setPlaying(isPlaying) {
    clearInterval(timer);
    timer = isPlaying ? setInterval(() => showFrame((scrubber.valueAsNumber + 1) % clip.frames.length), 1000 / clip.fps) : null;
    playButton.textContent = isPlaying ? "Pause" : "Play";
  }

  function closePlayback() {
    playbackController?.abort();
    setPlaying(false);
    image.hidden = scrubber.disabled = true;
    image.removeAttribute("src");
  }

  /** Show each frame as it arrives, and then loop. */
  async function startPlayback() {
    await waitForQueuedActions();
    const parameters = { ...getParameters(), format: "frames" };
    const signature = JSON.stringify(parameters);
    if (clip?.signature !== signature || !clip.fps) {
      const pendingClip = (clip = { signature, frames: [] });
      const onUpdate = (update) => update.image && showFrame(pendingClip.frames.push(update.image) - 1);
      playbackController = new AbortController();
      const task = runTimelineTask(() => library.callWithPhotos("start_animation", parameters), { onUpdate, controller: playbackController });
      try {
        pendingClip.fps = (await task).fps;
      } finally {
        if (!pendingClip.fps) closePlayback();
      }
    }
    setPlaying(true);
  }

  playButton.onclick = () => (timer ? setPlaying(false) : isBusy(playButton) || runAction(startPlayback, playButton));
  scrubber.oninput = () => {
    setPlaying(false);
    showFrame(scrubber.valueAsNumber);
  };

  // Key poses. Each is { skeleton, points }, where `points` are those of the completed pose.

  function createKeyButtons(keyPose, index) {
    const { keyPoses, skeleton, person } = store.getState();
    const [width, height] = library.getPhoto(person).description.frameSize;
    if (!keyDiagrams.has(keyPose)) keyDiagrams.set(keyPose, createPoseDiagram(catalog, keyPose.points, `0 0 ${width} ${height}`));
    const createButton = (label, content, changes) =>
      createElement("button", { title: label, "aria-label": label, onclick: () => enqueueAction(() => store.commit(changes)) }, content);
    const name = `key pose ${index + 1}`;
    const showButton = createButton(`Show ${name}`, keyDiagrams.get(keyPose), { skeleton: keyPose.skeleton, jointsToDraw: [] });
    showButton.ariaPressed = keyPose.skeleton === skeleton;
    const moveButton = index ? [createButton(`Move ${name} earlier`, "‹", { keyPoses: keyPoses.toSpliced(index - 1, 2, keyPose, keyPoses[index - 1]) })] : [];
    return createElement("span", { class: "key-pose" }, showButton, createButton(`Remove ${name}`, "✕", { keyPoses: keyPoses.toSpliced(index, 1) }), ...moveButton);
  }

  $("#add-key-pose").onclick = () =>
    enqueueAction(async () => {
      const { person, skeleton, keyPoses } = store.getState();
      const { points } = await library.callWithPhotos("complete_pose", { person, pose: skeleton && operations.toPose(skeleton) });
      store.commit({ keyPoses: [...keyPoses, { skeleton, points }], video: null });
      $("#key-poses").scrollLeft = $("#key-poses").scrollWidth;
    });
  $("#seconds-per-pose").onchange = ({ target: { value } }) => enqueueAction(() => store.commit({ secondsPerPose: Number(value) }));

  // A video is tracked once. Only its motion is kept, and it applies to any person.
  acceptFiles($("#timeline"), (file) =>
    runAction(async () => {
      const fields = await encodeFile(await copyFile(file, catalog.maxUploadBytes));
      const track = await runTimelineTask(() => callServer("start_tracking", fields));
      await enqueueAction(() => store.commit({ video: { name: file.name, track } }));
    }, $("#video-upload")),
  );
  $("#video-clear").onclick = () => enqueueAction(() => store.commit({ video: null }));
  $("#timeline-cancel").onclick = () => taskController?.abort();

  const getFormat = () => $("#animation-format").value;
  bindDownload($("#export-animation"), () => `shature.${getFormat()}`, async () => {
    const parameters = { ...getParameters(), format: getFormat() };
    return (await runTimelineTask(() => library.callWithPhotos("start_animation", parameters))).file;
  });

  store.subscribe(() => {
    closePlayback();
    if (store.isTransient()) return;
    const { person, keyPoses, secondsPerPose, video } = store.getState();
    $("#key-poses").replaceChildren(...keyPoses.map(createKeyButtons));
    $("#seconds-per-pose").value = secondsPerPose;
    $("#key-poses").hidden = $("#seconds-per-pose").hidden = Boolean(video);
    $("#video-summary").hidden = !video;
    $("#video-name").textContent = video ? `Following ${video.name}, ${video.track.duration.toFixed(1)} s` : "";
  });

  return {
    discardOutput() {
      taskController?.abort();
      clip = null;
    },
  };
}
