// The Batch tab: every combination of people, poses and garments. The page requests one result at a time.

function createBatchView({ catalog, store, library }) {
  const OWN_POSE = "own-pose";
  const MAX_RESULT_COUNT = 500;
  const MAX_TOTAL_BYTES = 2e9;
  const MAX_STEM_LENGTH = 40;
  const thumbnailUrls = new Map(); // by photo ID
  let run = null; // { files, failures, isStopped }

  const getBatch = () => store.getState().batch;
  const updateBatch = (name, transform) => enqueueAction(async () => {
    const values = await transform(getBatch()[name]);
    store.commit({ batch: { ...getBatch(), [name]: values } });
  });
  const countResults = ({ people, poses, garments }) => people.length * (poses.length || 1) * (garments.length || 1);

  function getPhotoName(id) {
    const { source } = library.getPhoto(id);
    return source.name ?? source;
  }

  // The inputs

  function addPhoto(listName, slot, source) {
    updateBatch(listName, async (ids) => {
      const copy = typeof source === "string" ? source : await copyFile(source, catalog.maxUploadBytes);
      return [...ids, library.addBatchPhoto(slot, copy)];
    });
  }

  function createPhotoButton(listName, id) {
    const { slot, source } = library.getPhoto(id);
    if (source instanceof File && !thumbnailUrls.has(id)) thumbnailUrls.set(id, URL.createObjectURL(source));
    const label = `Remove ${getPhotoName(id)}`;
    const image = createElement("img", { src: thumbnailUrls.get(id) ?? catalog.examples[slot][source], alt: getPhotoName(id), loading: "lazy" });
    const onclick = () => updateBatch(listName, (ids) => ids.filter((other) => other !== id));
    return createElement("button", { title: label, "aria-label": label, onclick }, image, `✕ ${REFERENCE_TITLES[slot] ?? ""}`);
  }

  function renderExamples(listName, slot) {
    const buttons = Object.entries(catalog.examples[slot]).map(([name, src]) => {
      const attributes = { title: `Add ${formatName(name)}`, onclick: () => addPhoto(listName, slot, name) };
      return createElement("button", attributes, createElement("img", { src, alt: `Add ${formatName(name)}` }));
    });
    $(`#batch-${listName} .examples`).replaceChildren(...buttons);
  }

  const slotSelect = $("#batch-slot");
  for (const slot of ["upper", "pants", "outfit", "shoes"]) slotSelect.append(createElement("option", { value: slot }, REFERENCE_TITLES[slot]));
  slotSelect.onchange = () => renderExamples("garments", slotSelect.value);
  slotSelect.onchange();
  renderExamples("people", "person");
  acceptFiles($("#batch-people"), (file) => addPhoto("people", "person", file));
  acceptFiles($("#batch-garments"), (file) => addPhoto("garments", slotSelect.value, file));
  for (const name of [OWN_POSE, ...Object.keys(catalog.presets)]) {
    const onclick = () => updateBatch("poses", (names) => (names.includes(name) ? names.filter((other) => other !== name) : [...names, name]));
    const diagram = name === OWN_POSE ? [] : [createPresetDiagram(catalog, name)];
    $("#batch-poses .thumbnails").append(createElement("button", { "data-batch-pose": name, onclick }, ...diagram, formatName(name)));
  }

  function renderInputs() {
    const { batch, background, frame, checkpoint } = store.getState();
    for (const name of ["people", "garments"]) $(`#batch-${name} .selection`).replaceChildren(...batch[name].map((id) => createPhotoButton(name, id)));
    for (const [id, url] of thumbnailUrls) {
      if (batch.people.includes(id) || batch.garments.includes(id)) continue;
      URL.revokeObjectURL(url);
      thumbnailUrls.delete(id);
    }
    for (const button of $$("[data-batch-pose]")) button.ariaPressed = batch.poses.includes(button.dataset.batchPose);
    $("#batch-summary").textContent =
      `Results: ${countResults(batch)}, each at its photo's own size. From the Studio: background ${background}, frame ${frame}, checkpoint ${checkpoint}.`;
  }

  // The run

  /** Return a file name from `parts` that is valid on every system, and unique among `usedNames` in any case. */
  function createFileName(parts, suffix, usedNames) {
    const stem = parts.map((part) => [...part.replace(/\.[^.]*$/, "").replace(/[^\p{L}\p{M}\p{N}-]+/gu, "_")].slice(0, MAX_STEM_LENGTH).join("")).join("__");
    let name = `${stem}.${suffix}`;
    for (let number = 2; usedNames.has(name.toLowerCase()); number++) name = `${stem}-${number}.${suffix}`;
    usedNames.add(name.toLowerCase());
    return name;
  }

  /** Return the rows { fileName, person, pose, garment }, grouped by person. */
  function listRows({ people, poses, garments }, format) {
    const usedNames = new Set();
    const combinations = people.flatMap((person) =>
      (garments.length ? garments : [null]).flatMap((garment) => (poses.length ? poses : [OWN_POSE]).map((pose) => ({ person, pose, garment }))),
    );
    return combinations.map(({ person, pose, garment }) => {
      const fileName = createFileName([getPhotoName(person), pose, ...(garment ? [getPhotoName(garment)] : [])], format, usedNames);
      return { fileName, person, pose, garment };
    });
  }

  async function renderRow({ person, pose, garment }, settings, photoErrors) {
    for (const id of [person, garment].filter(Boolean)) {
      if (photoErrors.has(id)) throw photoErrors.get(id);
      await library.getServerKey(id).catch((error) => {
        photoErrors.set(id, error);
        throw error;
      });
    }
    const target = pose === OWN_POSE ? null : await library.callWithPhotos("resolve_pose", { person, preset: pose, frame: settings.frame, isBatch: true });
    const reference = garment ? { [library.getPhoto(garment).slot]: garment } : {};
    return library.callWithPhotos("export_image", { ...settings, ...reference, person, pose: target, isBatch: true });
  }

  function renderProgress(rowCount) {
    const { files, failures } = run;
    Object.assign($("#batch-progress"), { max: rowCount, value: files.length + failures.length });
    $("#batch-status").textContent = `${files.length} of ${rowCount} done${failures.length ? `, ${failures.length} failed` : ""}`;
    $("#batch-download").disabled = !files.length;
  }

  async function runBatch() {
    await waitForQueuedActions();
    const { batch, background, backgroundPhoto, frame, checkpoint } = store.getState();
    const settings = { background, backgroundPhoto, frame, checkpoint, format: $("#batch-format").value };
    if (!batch.people.length) throw new UserError("Add at least one photo of a person.");
    if (countResults(batch) > MAX_RESULT_COUNT) throw new UserError(`A batch in the page has at most ${MAX_RESULT_COUNT} results: use fewer, or run shature batch.`);
    const [rows, photoErrors] = [listRows(batch, settings.format), new Map()];
    discardOutput();
    const current = (run = { files: [], failures: [], isStopped: false });
    $("#batch-output").hidden = $("#batch-stop").hidden = false;
    renderProgress(rows.length);
    try {
      for (const [index, row] of rows.entries()) {
        let content;
        try {
          const { file, thumbnail } = await renderRow(row, settings, photoErrors);
          current.files.push(new File([await decodeDataUrl(file)], row.fileName));
          content = createElement("img", { src: thumbnail, alt: "" });
        } catch (error) {
          if (!(error instanceof UserError) || error instanceof LoginRequiredError) throw error;
          current.failures.push(`${row.fileName}: ${error.message}`);
          content = createElement("p", { class: "failure" }, error.message);
        }
        if (run !== current) break;
        $("#batch-results").append(createElement("figure", {}, content, createElement("figcaption", {}, row.fileName)));
        renderProgress(rows.length);
        if (current.isStopped) break;
        if (rows[index + 1]?.person !== row.person) library.releaseServerKey(row.person);
        if (current.files.reduce((sum, { size }) => sum + size, 0) > MAX_TOTAL_BYTES) {
          throw new UserError(`The batch stopped at ${MAX_TOTAL_BYTES / 1e9} GB: download it, and choose JPEG or fewer photos for the rest.`);
        }
      }
    } finally {
      $("#batch-stop").hidden = true;
      [...batch.people, ...batch.garments].forEach(library.releaseServerKey);
    }
  }

  function discardOutput() {
    run = null;
    $("#batch-results").replaceChildren();
    $("#batch-output").hidden = true;
  }

  $("#batch-run").onclick = ({ target }) => isBusy(target) || runAction(runBatch, target);
  $("#batch-stop").onclick = () => (run.isStopped = true);
  bindDownload($("#batch-download"), "shature-batch.zip", () => {
    const report = run.failures.length ? [new File([run.failures.join("\n"), "\n"], "failed.txt")] : [];
    return createZip([...run.files, ...report]);
  });

  store.subscribe(() => store.isTransient() || renderInputs());
  return { open: clearError, discardOutput };
}
