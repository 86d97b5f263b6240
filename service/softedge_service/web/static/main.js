// The workbench: choosing the data, and starting a fit.
import * as api from "./api.js";
import { columnFields, showColumns } from "./columns.js";
import { askForKey, byId, cancel, counted, element, onSubmit, retry, sentence, work } from "./page.js";
import { clearResult, fit } from "./result.js";

let dataset = null;
/** The file that was last chosen, and this page's upload of it, if that worked. */
let [file, uploaded] = [null, null];

function show(chosen) {
  dataset = chosen;
  clearResult();
  showColumns(chosen);
  byId("chosen").hidden = byId("run").disabled = !chosen;
  byId("reading").hidden = !file;
  if (!chosen) return;
  byId("chosen-name").textContent = chosen.name;
  byId("chosen-size").textContent = `has ${counted(chosen.rows, "row")} and ${counted(chosen.width, "column")}.`;
  byId("credit").textContent = chosen.credit ?? "";
  byId("stored").hidden = !uploaded;
  byId("notes").replaceChildren(...chosen.notes.map((note) => element("li", {}, ...sentence(note))));
  byId("reading").open = chosen.notes.some(namesAnOption);
}

/** A message about a doubtful reading names the upload option that settles it. */
const namesAnOption = (message) =>
  [...byId("reading-form").elements].some(({ name }) => name && message.includes(`\`${name}\``));

async function listDatasets(signal) {
  const all = await api.listDatasets(signal);
  const group = (label, builtIn) => {
    const own = all.filter((one) => one.built_in === builtIn);
    return own.length ? [element("optgroup", { label }, ...own.map((one) => new Option(one.name, one.name)))] : [];
  };
  byId("datasets").replaceChildren(new Option("Choose…", ""), ...group("Examples", true), ...group("Uploads", false));
}

function startOver(chosenFile) {
  [file, uploaded] = [chosenFile, null];
  byId("reading-form").reset();
  byId("reading").open = false;
  byId("k").value = "";
  show(null);
}

function read() {
  const options = [...new FormData(byId("reading-form"))].filter(([, value]) => value !== "");
  return work(`Reading ${file.name}`, async ({ signal }) => {
    try {
      uploaded = await api.upload(file, options, uploaded, signal);
    } catch (error) {
      if (namesAnOption(error.message)) byId("reading").open = true;
      throw error;
    }
    show(uploaded);
    byId("columns-title").focus({ preventScroll: true });
    await listDatasets(signal);
  });
}

function take(files) {
  if (!files.length) return;
  startOver(files[0]);
  byId("datasets").value = "";
  read();
}

function run() {
  const option = byId("method").selectedOptions[0];
  const method = { path: option.value, fitsModel: "fitsModel" in option.dataset };
  const k = byId("k").valueAsNumber || ("findsK" in option.dataset ? undefined : "auto");
  const stability = (method.fitsModel && byId("stability").checked) || undefined;
  fit(dataset, method, { dataset: dataset.name, k, stability, ...columnFields() });
}

byId("file").addEventListener("change", ({ target }) => {
  take([...target.files]);
  target.value = ""; // Or the same file could not be chosen again once it is mended.
});
// A file may be dropped anywhere: the browser would otherwise leave the page to show it.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files);
  });
}
byId("datasets").addEventListener("change", ({ target: { value: name } }) => {
  cancel();
  startOver(null);
  if (name) work(`Opening ${name}`, async ({ signal }) => show(await api.getDataset(name, signal)));
});
byId("remove").addEventListener("click", () =>
  work("Deleting the upload", async ({ signal }) => {
    const { name } = uploaded;
    await api.deleteDataset(uploaded);
    startOver(null);
    await listDatasets(signal);
    return `${name} is deleted from the service.`;
  }),
);
byId("method").addEventListener("change", ({ target }) => {
  byId("stability").disabled = !("fitsModel" in target.selectedOptions[0].dataset);
});
byId("show-key").addEventListener("click", askForKey);
byId("cancel").addEventListener("click", cancel);
document.addEventListener("keydown", ({ key }) => key === "Escape" && cancel());
onSubmit("reading-form", read);
onSubmit("run-form", run);
onSubmit("key-form", () => {
  api.useKey(byId("key").value);
  byId("key-form").hidden = true;
  byId("file").focus();
  retry() ?? connect();
});

const connect = () => work("Connecting", ({ signal }) => listDatasets(signal));
connect();
