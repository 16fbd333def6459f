// The figure that the Compare tab exports: the rows that were added, followed by the current inputs.

/** `getScene` resolves to the current inputs, and `getNames` returns the selected checkpoints. */
function createFigureExport({ catalog, store, library }, zoom, getScene, getNames) {
  let rows = []; // { scene, focus }

  function setRows(nextRows) {
    rows = nextRows;
    const buttons = rows.map((row, index) => {
      const label = `Remove figure row ${index + 1}`;
      const image = createElement("img", { src: library.getPhoto(row.scene.person).description.image, alt: "" });
      return createElement("button", { title: label, "aria-label": label, onclick: () => setRows(rows.filter((other) => other !== row)) }, image, "✕");
    });
    $("#figure-rows").replaceChildren(...buttons);
  }

  /** Return `rows` with the current inputs. If the view is zoomed, its center becomes their first enlarged detail. */
  async function includeCurrentRow() {
    const scene = await getScene();
    if (!scene) throw new UserError("Upload a photo or click an example first.");
    const { scale, x, y } = zoom.getView();
    const focus = scale > 1 ? [0.5 - x / scale, 0.5 - y / scale] : null;
    const index = rows.findIndex((row) => JSON.stringify(row.scene) === JSON.stringify(scene));
    if (index >= 0) return rows.with(index, { scene, focus: focus ?? rows[index].focus });
    if (rows.length >= catalog.maxFigureRowCount) throw new UserError(`A figure can have ${catalog.maxFigureRowCount} rows: remove one first.`);
    return [...rows, { scene, focus }];
  }

  $("#add-figure-row").onclick = () => runAction(async () => setRows(await includeCurrentRow()));
  bindDownload($("#export-comparison"), "shature-comparison.png", async () => {
    const parameters = { rows: (await includeCurrentRow()).map(({ scene, focus }) => ({ ...scene, focus })), checkpoints: getNames() };
    const { file, failures } = await library.callWithPhotos("export_comparison", parameters);
    const failedNames = Object.keys(failures);
    if (failedNames.length) showError(new UserError(`The figure lacks results of ${failedNames.join(", ")}. ${failures[failedNames[0]]}`));
    return file;
  });
  store.subscribe(() => rows.every(({ scene }) => library.hasPhotos(scene)) || setRows(rows.filter(({ scene }) => library.hasPhotos(scene))));
}
