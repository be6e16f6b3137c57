// Keeps the parts of a page that are marked data-live up to date, by asking the server for the same page again.

const PAUSE_MS = 2000;
const LIMIT_MS = 10000;
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

function update(part, fresh) {
  if (served.get(part.id) === fresh.innerHTML) return;
  served.set(part.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  part.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  // A page that answered a form has no address to ask again, but must still clear when its session ends.
  const address = served.size ? location.href : "/session";
  const answer = await fetch(address, { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(LIMIT_MS) });
  if (answer.status === 401) return location.assign(served.size ? location.pathname + location.search : "/");
  if (!answer.ok) throw new Error(answer.statusText);
  if (!served.size) return;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (page.body.dataset.edition !== document.body.dataset.edition) return location.reload();
  for (const id of served.keys()) update(document.getElementById(id), page.getElementById(id));
}

async function keepFresh() {
  const offline = document.getElementById("offline");
  await refresh().then(
    () => (offline.hidden = true),
    () => (offline.hidden = false),
  );
  setTimeout(keepFresh, PAUSE_MS);
}

setTimeout(keepFresh, PAUSE_MS);

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.select();
  }
});
