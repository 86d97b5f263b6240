// The table of columns, and the request fields that the corrections in it stand for.
import { byId, counted, element, sentence } from "./page.js";

const MOST_LISTED = 200;
const MOST_CATEGORIES = 4;
const ROLES = {
  number: "Number",
  boolean: "Yes or no",
  date: "Date",
  category: "Category",
  id: "Id",
  truth: "Known class",
};
const withOptions = (options) => (fields, name) =>
  (fields.column_options = { ...fields.column_options, [name]: options });
const listedIn = (field) => (fields, name) => (fields[field] ??= []).push(name);
// Each correction: its wording, and how it changes the request.
const USES = {
  number: ["Number", withOptions({ role: "number" })],
  log: ["Number, by its logarithm", withOptions({ role: "number", transform: "log" })],
  plain: ["Number, never by its logarithm", withOptions({ role: "number", transform: "none" })],
  real: ["Number, with no code for missing", withOptions({ role: "number", missing_values: [] })],
  category: ["Category", withOptions({ role: "category" })],
  date: ["Date", withOptions({ role: "date" })],
  boolean: ["Yes or no", withOptions({ role: "boolean" })],
  id: ["Id, which names the row", (fields, name) => (fields.id_column = name)],
  describe: ["Only describe the segments", listedIn("describe")],
  exclude: ["Leave out", listedIn("exclude")],
};

let columns = [];
const corrections = new Map();

export function showColumns(dataset) {
  columns = dataset?.columns ?? [];
  corrections.clear();
  byId("search").value = "";
  byId("search-label").hidden = columns.length <= MOST_LISTED;
  byId("columns-table").hidden = !columns.length;
  list();
  if (dataset?.kind === "matrix") byId("columns-hint").textContent = "A matrix has only numbers, and all are used.";
}

export function columnFields() {
  const fields = {};
  for (const [name, use] of corrections) USES[use][1](fields, name);
  return fields;
}

const firstHint = byId("columns-hint").textContent;
byId("search").addEventListener("input", list);

function list() {
  const wanted = byId("search").value.toLowerCase();
  const found = columns.filter((column) => column.name.toLowerCase().includes(wanted));
  const more = found.length > MOST_LISTED ? ` The first ${MOST_LISTED} of ${counted(found.length, "column")} are listed.` : "";
  byId("columns").replaceChildren(...found.slice(0, MOST_LISTED).map(row));
  byId("columns-hint").textContent = columns.length
    ? `Numbers, dates and categories decide the segments. Correct what was misread.${more}`
    : firstHint;
}

function row(column) {
  const select = element(
    "select",
    { ariaLabel: `Use ${column.name} as`, onchange: () => correct(column.name, select.value) },
    new Option(`${ROLES[column.role] ?? "Left out"} (as read)`, ""),
    ...Object.entries(USES).map(([use, [wording]]) => new Option(wording, use)),
  );
  select.value = corrections.get(column.name) ?? "";
  const holds = element("td", {}, contents(column), element("small", {}, ...sentence(remark(column))));
  if (column.problem) holds.append(element("small", { className: "fault" }, ...sentence(column.problem)));
  return element("tr", {}, element("th", { scope: "row" }, column.name), holds, element("td", {}, select));
}

function correct(name, use) {
  // Rows have one name.
  const earlier = use === "id" && [...corrections].find(([, other]) => other === "id");
  if (earlier) corrections.delete(earlier[0]);
  if (use) corrections.set(name, use);
  else corrections.delete(name);
  for (const line of earlier ? byId("columns").rows : []) {
    line.querySelector("select").value = corrections.get(line.cells[0].textContent) ?? "";
  }
}

function contents({ minimum, maximum, categories, order }) {
  const written = (value) => value.toLocaleString("en", { maximumSignificantDigits: 7, useGrouping: "min2" });
  if (minimum != null) return `${written(minimum)} to ${written(maximum)}`;
  const values = order ?? categories ?? [];
  return values.slice(0, MOST_CATEGORIES).join(", ") + (values.length > MOST_CATEGORIES ? ", …" : "");
}

const remark = ({ reason, missing }) => (missing ? `${reason}; ${counted(missing, "empty cell")}` : reason);
