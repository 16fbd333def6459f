// Entry point: restores the stored session, creates the tabs, and stores the session after each change.

async function startApp() {
  const root = $(".shature");
  const persistence = createPersistence();
  const [catalog, { session, photos }] = await Promise.all([callServer("get_catalog"), persistence.loadSession()]);
  const store = createStore(session?.history);
  const library = createPhotoLibrary(store, photos);
  const context = { catalog, store, library, operations: createSkeletonOperations(catalog) };
  const studio = createStudio(context);
  const batch = createBatchView(context);
  const openers = {
    studio: clearError,
    batch: batch.open,
    compare: createCompareView(context, studio.renderControls).open,
    inside: createInsideView(context).open,
    api: createApiView().open,
  };

  let hasReportedSaveError = false;
  async function saveSession() {
    const current = { history: store.getHistory(), tab: root.dataset.tab, lockBones: $("#lock-bones").checked };
    try {
      await persistence.saveSession(current, library.listPhotos());
    } catch {
      if (!hasReportedSaveError) showError(new UserError("This browser can't store your work, so a reload will discard it."));
      hasReportedSaveError = true;
    }
  }

  function openTab(name) {
    for (const tab of $$("[role=tab]")) tab.ariaSelected = tab.dataset.tab === name;
    root.dataset.tab = name;
    openers[name]();
  }

  $("#lock-bones").checked = session?.lockBones ?? true;
  store.notifyListeners();
  openTab(session?.tab ?? "studio");

  store.subscribe(() => store.isTransient() || saveSession());
  $("#lock-bones").onchange = saveSession;
  for (const tab of $$("[role=tab]")) {
    tab.onclick = () => {
      openTab(tab.dataset.tab);
      saveSession();
    };
  }
  $("#forget").onclick = () => $("#forget-dialog").showModal();
  $("#forget-cancel").onclick = () => $("#forget-dialog").close();
  $("#forget-confirm").onclick = () => {
    $("#forget-dialog").close();
    enqueueAction(() => {
      openTab("studio");
      store.clear();
      for (const view of [studio, batch]) view.discardOutput();
    });
  };
  root.classList.add("ready");
}

$("#notice-dismiss").onclick = clearError;
$("#log-in").onclick = () => location.reload();
$("#log-out").hidden = !window.gradio_config?.username;
runAction(startApp, $(".shature"));
