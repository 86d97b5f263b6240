// Calls of the public HTTP API. Its routes lie beside this script's folder, under whatever path prefix.
const ROOT = new URL("../", import.meta.url);
let key = "";

/** A refusal, in words for the page. `status` is 0 if no answer came. */
export class Problem extends Error {
  constructor(message, status = 0, field = null) {
    super(message);
    Object.assign(this, { status, field });
  }
}

export function useKey(secret) {
  // A header holds bytes, not letters.
  key = String.fromCharCode(...new TextEncoder().encode(secret.trim()));
}

async function call(method, path, { headers = {}, body, signal } = {}) {
  let reply;
  try {
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    const options = { method, body, signal, cache: "no-store", headers: { ...headers, ...authorization } };
    reply = await fetch(new URL(`.${path}`, ROOT), options);
  } catch {
    signal?.throwIfAborted();
    const file = body instanceof File ? " Or the file has changed or moved: choose it again." : "";
    throw new Problem(`The service did not answer. Check that it is running, and try again.${file}`);
  }
  if (reply.ok) return reply;
  if (reply.status === 401) {
    throw new Problem(key ? "That key is not right. Check it, and try again." : "This service needs an API key.", 401);
  }
  // A proxy in front of the service sends errors that are not JSON.
  const problem = await reply.json().catch(() => ({}));
  throw new Problem(problem.detail ?? `The service answered with error ${reply.status}.`, reply.status, problem.field);
}

const json = async (...request) => (await call(...request)).json();
const datasetPath = (name) => `/datasets/${encodeURIComponent(name)}`;
const onlyVersion = (dataset) => ({ "If-Match": `"${dataset.etag}"` });

export const listDatasets = async (signal) => (await json("GET", "/datasets", { signal })).datasets;
export const getDataset = (name, signal) => json("GET", datasetPath(name), { signal });
export const deleteDataset = (dataset) => call("DELETE", datasetPath(dataset.name), { headers: onlyVersion(dataset) });

/** Store a file under a free name, or in place of `earlier`, which is this page's own upload of it. */
export async function upload(file, options, earlier, signal) {
  const put = (name, headers) =>
    json("PUT", `${datasetPath(name)}?${new URLSearchParams(options)}`, { headers, body: file, signal });
  if (earlier) return put(earlier.name, onlyVersion(earlier));
  const taken = new Set((await listDatasets(signal)).map((dataset) => dataset.name));
  let name = file.name.replace(/^\.+/, "");
  const [, stem, extensions] = name.match(/^([^.]*)(.*)$/s);
  for (let copy = 2; taken.has(name); copy++) name = `${stem} (${copy})${extensions}`;
  return put(name, { "If-None-Match": "*" });
}

/** Run a request as a job, and return its result. Aborting `signal` cancels the job. */
export async function runJob(path, request, headers, { signal, onProgress }) {
  // Not abortable: without the job's id, nothing could cancel it.
  let job = await json("POST", path, {
    headers: { ...headers, "Content-Type": "application/json", Prefer: "respond-async" },
    body: JSON.stringify(request),
  });
  const location = `/jobs/${job.id}`;
  try {
    while (job.status === "queued" || job.status === "running") {
      onProgress(job.status === "queued" ? "waiting its turn" : job.progress.stage, job.progress.fraction);
      job = await json("GET", location, { headers: { Prefer: "wait=1" }, signal });
    }
    return await (await call("GET", `${location}/result`, { signal })).blob();
  } finally {
    // This cancels a live job and removes a finished one. A key that only reads may do neither, and its jobs expire.
    await call("DELETE", location).catch(() => {});
  }
}
