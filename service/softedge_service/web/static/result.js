// A fit: its report, its shortlist, and what can be kept of it.
// The same request gives the same result, so the labels and the model come from sending the report's request again.
import { getDataset, Problem, runJob } from "./api.js";
import { byId, counted, download, element, onSubmit, work } from "./page.js";

// Without this mark, Excel takes a CSV file for the local code page.
const UTF8_MARK = "\ufeff";

/** The fit on the page: its `dataset`, `method`, `request` and `report`. */
let shown = null;

export function clearResult() {
  shown = null;
  byId("result").hidden = true;
}

export function fit(dataset, method, request, { keepShortlist = false } = {}) {
  return work("Finding segments", async (watch) => {
    const report = await runOn(dataset, method, request, { Accept: "text/html" }, watch);
    // The service has escaped all text in it, and the page's policy lets no script in it run.
    const article = new DOMParser().parseFromString(await report.text(), "text/html").querySelector("article");
    watch.signal.throwIfAborted();
    shown = { dataset, method, request, report };
    if (!keepShortlist) showShortlist(article);
    for (const button of byId("choices").children) button.ariaPressed = String(button.value === article.dataset.k);
    byId("report").replaceChildren(article);
    byId("model-name").value = stem(dataset);
    byId("save-form").hidden = !method.fitsModel;
    byId("save-revision").hidden = true;
    byId("result").hidden = false;
    if (!keepShortlist) byId("result-title").focus({ preventScroll: true });
    byId("result").scrollIntoView();
  });
}

async function runOn(dataset, method, request, headers, watch) {
  if ((await getDataset(dataset.name, watch.signal)).etag !== dataset.etag) {
    throw new Problem(`${dataset.name} has been replaced since you chose it. Choose it again.`);
  }
  return runJob(method.path, request, headers, watch);
}

const again = ({ dataset, method, request }, changes, headers, watch) =>
  runOn(dataset, method, { ...request, stability: undefined, ...changes }, headers, watch);

const stem = (dataset) => dataset.name.split(".")[0];

function showShortlist(article) {
  const candidates = [...article.querySelectorAll("tr[data-k]")];
  const buttons = candidates.map(({ dataset: { k } }) => {
    const onclick = () => fit(shown.dataset, shown.method, { ...shown.request, k: Number(k) }, { keepShortlist: true });
    return element("button", { type: "button", value: k, onclick }, counted(Number(k), "segment"));
  });
  // The chosen k is the first request again, whose report also says why.
  const { dataset, method, request } = shown;
  const chosen = buttons.find((button) => button.value === article.dataset.k);
  if (chosen) chosen.onclick = () => fit(dataset, method, request, { keepShortlist: true });
  byId("choices").replaceChildren(...buttons);
  byId("shortlist").hidden = buttons.length < 2;
}

function save(headers) {
  const [result, name] = [shown, byId("model-name").value.trim()];
  byId("save-revision").hidden = true;
  return work("Saving the model", async (watch) => {
    try {
      const reply = await again(result, { save_as: name, outputs: [] }, headers, watch);
      const { revision } = JSON.parse(await reply.text());
      return `Saved as revision ${revision}. Label new rows with \`POST /models/${encodeURIComponent(name)}/predict\`.`;
    } catch (error) {
      if (error.status !== 412) throw error;
      byId("save-revision").hidden = false;
      throw new Problem(`There is a model called ${name} already. Choose another name, or save as its next revision.`);
    }
  });
}

onSubmit("save-form", () => save({ "If-None-Match": "*" }));
byId("save-revision").addEventListener("click", () => save({}));
byId("model-name").addEventListener("input", () => (byId("save-revision").hidden = true));
byId("download-report").addEventListener("click", () => download(`${stem(shown.dataset)}-report.html`, shown.report));
byId("download-labels").addEventListener("click", () => {
  const result = shown;
  work("Labelling the rows", async (watch) => {
    const labels = await again(result, { outputs: ["labels"], keep_columns: true }, { Accept: "text/csv" }, watch);
    download(`${stem(result.dataset)}-labels.csv`, UTF8_MARK, labels);
  });
});
