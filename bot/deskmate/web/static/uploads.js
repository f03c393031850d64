"use strict";

const drop = document.getElementById("drop");
let uploading = Promise.resolve();
let unfinished = 0;

function reported({ name, ok, text }) {
  return Object.assign(document.createElement("li"), { textContent: `${name}: ${text}`, className: ok ? "" : "fault" });
}

function upload({ path, file }, choices) {
  const parts = path.split("/").filter(Boolean);
  const folder = parts.length > 1 ? parts.shift() : "";
  const name = parts.join("/");
  const query = new URLSearchParams({ name, folder, ...choices });
  const row = document.getElementById("uploads").appendChild(document.createElement("li"));
  const progress = Object.assign(document.createElement("progress"), { value: 0 });
  row.append(`${name} `, progress);
  unfinished += 1;

  uploading = uploading.then(() => new Promise((done) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.upload.onload = () => progress.removeAttribute("value"); // It is being read.
    request.onloadend = () => {
      const text = request.responseText || "not added: it is over 100 MB, or the server cannot be reached";
      const results = request.status === 200 ? JSON.parse(text) : [{ name, ok: false, text }];
      unfinished -= 1;
      row.replaceWith(...results.map(reported));
      document.body.dispatchEvent(new Event("uploaded"));
      done();
    };
    request.open("PUT", `${drop.getAttribute("action")}?${query}`);
    request.setRequestHeader("X-CSRF", csrf);
    request.send(file);
  }));
}

// Uploads the files that were chosen or dropped together. The form's choices hold for them alone.
function uploadAll(chosen) {
  const files = chosen.filter(({ path }) => !/(^|\/)(\.|~\$|__MACOSX|__pycache__)/.test(path));
  // A date without a time reads as empty, which would publish the files at once.
  if (drop.release.validity.badInput) return tell("Nothing was added. Give “Not before” both a date and a time, or clear it.");
  // Sent one by one, an export's files would lose the settings that say which are unpublished.
  if (files.some(({ path }) => path.endsWith("/imsmanifest.xml"))) return tell("Nothing was added. That folder holds a course export, so upload it as a .zip or .imscc file.");
  const choices = { audience: drop.audience.value, release: drop.release.value, many: files.length > 1 };
  tell("");
  if (files.length) drop.reset();
  for (const file of files) upload(file, choices);
}

async function filesIn(entry) {
  if (entry.isFile) return [{ path: entry.fullPath, file: await new Promise((...ends) => entry.file(...ends)) }];
  const reader = entry.createReader();
  const files = [];
  for (let entries; (entries = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of entries) files.push(...(await filesIn(inner)));
  }
  return files;
}

function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry ? filesIn(entry) : file ? [{ path: file.name, file }] : [];
}

if (drop) {
  drop.addEventListener("change", ({ target }) => {
    if (!target.files) return;
    uploadAll([...target.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    target.value = "";
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      if (kind !== "drop") return;
      Promise.all([...event.dataTransfer.items].map(dropped)).then(
        (files) => uploadAll(files.flat()),
        () => tell("Nothing was added, since the browser could not read all of that. Use the buttons to choose it."));
    });
  }
  // The browser asks before it leaves a page whose uploads are still waiting.
  window.addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
}
