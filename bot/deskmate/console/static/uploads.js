"use strict";

const drop = document.getElementById("drop");
let uploading = Promise.resolve();

function upload(path, file) {
  const parts = path.split("/").filter(Boolean);
  if (parts.some((part) => /^(\.|~\$|__MACOSX|__pycache__)/.test(part))) return;
  const folder = parts.length > 1 ? parts.shift() : "";
  const name = parts.join("/");
  const query = new URLSearchParams({ name, folder, audience: drop.audience.value, release: drop.release.value });
  const row = document.getElementById("uploads").appendChild(document.createElement("li"));
  const progress = Object.assign(document.createElement("progress"), { value: 0 });
  row.append(`${name} `, progress);

  function report(results) {
    row.replaceWith(...results.map(({ name, ok, text }) =>
      Object.assign(document.createElement("li"), { textContent: `${name}: ${text}`, className: ok ? "" : "fault" })));
    document.body.dispatchEvent(new Event("uploaded"));
  }

  uploading = uploading.then(() => new Promise((done) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.upload.onload = () => progress.removeAttribute("value"); // It is being read.
    request.onloadend = () => {
      const text = request.responseText || "not added: it is over 100 MB, or the server cannot be reached";
      done(report(request.status === 200 ? JSON.parse(text) : [{ name, ok: false, text }]));
    };
    request.open("PUT", `${drop.getAttribute("action")}?${query}`);
    request.setRequestHeader("X-CSRF", csrf);
    request.send(file);
  }));
}

function walk(entry) {
  if (entry.isFile) return entry.file((file) => upload(entry.fullPath, file));
  const reader = entry.createReader();
  const more = () => reader.readEntries((entries) => entries.length && (entries.forEach(walk), more()));
  more();
}

if (drop) {
  drop.addEventListener("change", ({ target }) => {
    if (!target.files) return;
    for (const file of target.files) upload(file.webkitRelativePath || file.name, file);
    target.value = "";
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      for (const item of kind === "drop" ? event.dataTransfer.items : []) {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        entry ? walk(entry) : file && upload(file.name, file);
      }
    });
  }
}
