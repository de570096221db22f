// @ts-check
// Sends each chosen file to this page's own address. One that ends in a slash takes any name.

const input = /** @type {HTMLInputElement} */ (document.querySelector("input"));
const list = /** @type {HTMLUListElement} */ (document.querySelector("ul"));
const hint = /** @type {HTMLElement} */ (document.querySelector("#prompt"));
const fixedName = decodeURIComponent(location.pathname.slice(location.pathname.lastIndexOf("/") + 1));

input.multiple = !fixedName;
hint.textContent = fixedName
  ? `Choose a file, or drop it here. It will be stored as ${fixedName}.`
  : "Choose files, or drop them here.";

/**
 * Uses XMLHttpRequest, since fetch does not report an upload's progress.
 * @param {File} file
 * @returns {Promise<void>}
 */
function send(file) {
  const row = list.appendChild(document.createElement("li"));
  const progress = document.createElement("progress");
  row.append(file.name, progress);
  const request = new XMLHttpRequest();
  // macOS gives accents as separate characters, and a model that types the name would then not find the file.
  request.open("PUT", location.pathname + (fixedName ? "" : encodeURIComponent(file.name.normalize())));
  request.responseType = "json";
  request.upload.onprogress = (event) => {
    progress.value = event.loaded / (event.total || 1);
  };
  return new Promise((resolve) => {
    request.onloadend = () => {
      const answer = /** @type {{success?: boolean, message?: string} | null} */ (request.response);
      const cause = request.status ? `HTTP ${String(request.status)}` : "no connection, or an unreadable file";
      row.className = answer?.success ? "done" : "failed";
      row.textContent = `${file.name}: ${answer?.message ?? `The upload failed (${cause}).`}`;
      resolve();
    };
    request.send(file);
  });
}

/**
 * @param {FileList | null | undefined} chosen
 * @returns {Promise<void>}
 */
async function sendAll(chosen) {
  const files = Array.from(chosen ?? []);
  // Choosing the same file again must count as a change.
  input.value = "";
  if (fixedName && files.length > 1) {
    const row = list.appendChild(document.createElement("li"));
    row.className = "failed";
    row.textContent = "This link takes one file.";
    return;
  }
  for (const file of files) await send(file);
}

input.addEventListener("change", () => void sendAll(input.files));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
});
document.addEventListener("drop", (event) => {
  event.preventDefault();
  void sendAll(event.dataTransfer?.files);
});
