// What the steps share: making elements, and the bar that tells of progress and errors.
// Text from a file or from the service only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The service's messages put the names of fields in `backticks`. */
export const sentence = (text) =>
  text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? element("code", {}, part) : part));

export function download(name, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

export function askForKey() {
  byId("key-form").hidden = false;
  byId("key").select();
  byId("key").focus();
}

let current = null;
let refused = null;

export const cancel = () => current?.abort();

/** Try again what was last refused for its key. */
export const retry = () => refused?.();

/** Do one piece of work, in place of any that is under way. `action` returns what to say once it is done. */
export async function work(title, action) {
  cancel();
  const controller = (current = new AbortController());
  const { signal } = controller;
  const onProgress = (stage, fraction) => {
    if (signal.aborted) return;
    byId("stage").textContent = stage ? `${title}: ${stage}` : title;
    if (fraction) byId("progress").value = fraction;
    else byId("progress").removeAttribute("value");
  };
  const say = (id, text) => current === controller && byId(id).replaceChildren(...sentence(text));
  refused = null;
  for (const id of ["error", "done"]) byId(id).replaceChildren();
  onProgress();
  byId("working").hidden = false;
  try {
    say("done", (await action({ signal, onProgress })) ?? "");
  } catch (error) {
    if (signal.aborted) return void say("done", "Cancelled.");
    say("error", error.message);
    if (error.status === 401 || error.status === 403) refused = () => work(title, action);
    if (error.status === 401) askForKey();
  } finally {
    if (current === controller) byId("working").hidden = true;
  }
}
