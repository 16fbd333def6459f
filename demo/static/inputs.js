// The panels of the person, their other views and the references: upload, drop, paste, webcam and examples.

function createPhotoInputs({ catalog, store, library }, resolvePreset) {
  const EXAMPLE_PRESET = { gesture: "wave" }; // so that one click on an example already shows a new pose
  const WEBCAM_DELAY_MS = 3000;
  const panels = { person: $("#photo-panel") };
  const displayedIds = {};

  /** Put a File or a named example in `slot`, as one undo step. */
  function selectPhoto(slot, source, personIndex = 0) {
    enqueueAction(async () => {
      const isExample = typeof source === "string";
      const id = await library.addPhoto(slot, isExample ? source : await copyFile(source, catalog.maxUploadBytes), personIndex);
      if (slot !== "person") return store.commit({ [slot]: id });
      const poseChanges = isExample ? await resolvePreset(EXAMPLE_PRESET, { ...store.getState(), person: id }) : {};
      store.commit({ person: id, ...INITIAL_PERSON_STATE, ...poseChanges });
    }, panels[slot]);
  }

  function renderPerson(photo) {
    $(".shature").classList.toggle("has-person", Boolean(photo));
    $("#photo").replaceChildren();
    $("#people-hint").textContent = "";
    $(".shature").style.setProperty("--aspect-ratio", photo?.description.frameSize.join(" / ") ?? null);
    $("#download").title = photo?.description.photoSize ? `At the photo's own size, ${photo.description.photoSize.join(" × ")}` : "";
    if (!photo) return;
    const { frameSize: [width, height], image, personBoxes } = photo.description;
    setAttributes($("#photo"), { viewBox: `0 0 ${width} ${height}` }).append(createElement("image", { href: image, width, height }));
    if (personBoxes.length < 2) return;
    const margin = 0.04 * height;
    personBoxes.forEach(([left, top, right, bottom], index) => {
      const onclick = () => selectPhoto("person", photo.source, index);
      const bounds = { x: left - margin, y: top - 1.5 * margin, width: right - left + 2 * margin, height: bottom - top + 2.5 * margin, rx: margin / 3 };
      const accessibility = { tabindex: 0, role: "button", "aria-label": `Person ${index + 1}`, "aria-pressed": index === photo.personIndex };
      $("#photo").append(createElement("rect", { ...bounds, ...accessibility, onclick, onkeydown: ({ key }) => key === "Enter" && onclick() }));
    });
    $("#people-hint").textContent = `${personBoxes.length} people found. Using ${photo.personIndex ? "the one you chose" : "the largest"}; click another to switch.`;
  }

  function renderReference(panel, photo) {
    const image = $(".reference-preview img", panel);
    image.parentElement.hidden = $(".clear", panel).hidden = !photo;
    if (photo) image.src = photo.description.image;
    else image.removeAttribute("src");
  }

  function createViewButton(id, index) {
    const label = `Remove view ${index + 1}`;
    const onclick = () => enqueueAction(() => store.commit({ views: store.getState().views.filter((other) => other !== id) }));
    return createElement("button", { title: label, "aria-label": label, onclick }, createElement("img", { src: library.getPhoto(id).description.image, alt: "" }), "✕");
  }

  acceptFiles($("#views"), (file) =>
    enqueueAction(async () => {
      const { person, views } = store.getState();
      if (!person) throw new UserError("Upload a photo or click an example first.");
      if (views.length >= catalog.maxViewCount) throw new UserError(`A person can have ${catalog.maxViewCount} other views: remove one first.`);
      store.commit({ views: [...views, await library.addPhoto("view", await copyFile(file, catalog.maxUploadBytes))] });
    }, $("#views")),
  );
  $("#views").addEventListener("drop", (event) => {
    event.preventDefault();
    event.stopPropagation(); // the photo panel would make the file the person
    panels.person.classList.remove("drop-target");
  });

  store.subscribe(() => {
    if (store.isTransient()) return;
    $("#view-list").replaceChildren(...store.getState().views.map(createViewButton));
    for (const [slot, panel] of Object.entries(panels)) {
      const id = store.getState()[slot];
      if (id === displayedIds[slot]) continue;
      displayedIds[slot] = id;
      const photo = library.getPhoto(id);
      for (const button of $$("[data-example]", panel)) button.ariaPressed = button.dataset.example === photo?.source;
      if (slot === "person") renderPerson(photo);
      else renderReference(panel, photo);
    }
  });

  for (const [slot, title] of Object.entries(REFERENCE_TITLES)) {
    const panel = (panels[slot] = setAttributes(cloneTemplate("#reference-template"), { id: `reference-${slot}`, "data-slot": slot }));
    setAttributes($("input", panel), { id: `file-${slot}`, "aria-label": `Upload: ${title}` });
    $("h2", panel).textContent = title;
    $(".clear", panel).onclick = () => enqueueAction(() => store.commit({ [slot]: null }));
    $("#references").append(panel);
  }

  for (const [slot, panel] of Object.entries(panels)) {
    acceptFiles(panel, (file) => selectPhoto(slot, file));
    for (const [name, src] of Object.entries(catalog.examples[slot])) {
      const attributes = { title: formatName(name), "data-example": name, onclick: () => selectPhoto(slot, name) };
      $(".examples", panel).append(createElement("button", attributes, createElement("img", { src, alt: formatName(name) })));
    }
  }

  // Without this, a file dropped beside a panel would replace the page.
  for (const type of ["dragover", "drop"]) document.addEventListener(type, (event) => event.preventDefault());

  document.addEventListener("paste", ({ clipboardData: { files } }) => {
    if (files.length && $(".shature").dataset.tab === "studio") selectPhoto($(".reference:hover")?.dataset.slot ?? "person", files[0]);
  });

  const [dialog, video] = [$("#webcam"), $("#webcam video")];
  $("#webcam-open").onclick = () =>
    runAction(async () => {
      try {
        video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { height: { ideal: 1080 } } });
      } catch {
        throw new UserError("The webcam can't be opened: allow it for this page (it needs https or localhost), or upload a photo.");
      }
      dialog.showModal();
    }, panels.person);
  dialog.onclose = () => video.srcObject.getTracks().forEach((track) => track.stop());
  $("#webcam-close").onclick = () => dialog.close();
  $("#webcam-capture").onclick = () =>
    runAction(async () => {
      await new Promise((resolve) => setTimeout(resolve, WEBCAM_DELAY_MS));
      if (!dialog.open) return;
      const canvas = createElement("canvas", { width: video.videoWidth, height: video.videoHeight });
      canvas.getContext("2d").drawImage(video, 0, 0);
      dialog.close();
      canvas.toBlob((blob) => selectPhoto("person", new File([blob], "the webcam photo")), "image/jpeg", 0.95);
    }, dialog);
}
