// Keys for the unsure queue, and dropping a file. Every page also works without this script.
"use strict";

const find = (id) => document.getElementById(id);
const drop = find("drop");
const rowsOfQueue = () => [...document.querySelectorAll("#queue li")];

// A screen reader says nothing of a status that was there when the page loaded, unless it is focused.
function takeUpWork(id) {
  const rows = rowsOfQueue();
  // A message that has left the queue is followed by the next older one.
  const follower = id ? (rows.find((row) => row.id < id) ?? rows.at(-1)) : rows[0];
  const row = find(id) ?? follower;
  const notice = find("notice");
  if (notice) row?.setAttribute("aria-describedby", notice.id);
  // However long the notice is, it must not cover the row.
  document.documentElement.style.scrollPaddingTop = `${(notice?.offsetHeight ?? 0) + 24}px`;
  (row ?? notice)?.focus();
  row?.scrollIntoView({ block: "nearest" });
}

// A double click must not do a thing twice.
function sendOnlyOnce() {
  let isSent = false;
  window.addEventListener("pagehide", () => (isSent = false));
  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post" || event.defaultPrevented) return;
    if (isSent) event.preventDefault();
    isSent = true;
  });
}

// Answers are fetched without leaving the page, so that keys can be pressed ahead of them.
function workQueue() {
  const main = find("main");
  const waiting = [];
  const isBusy = () => main.ariaBusy === "true";
  const inTurn = (step) => (isBusy() ? waiting.push(step) : step());

  async function send(form, button) {
    const body = new URLSearchParams(new FormData(form, button));
    const next = body.get("back").split("#")[1] ?? document.activeElement.closest("li")?.id ?? "";
    main.ariaBusy = "true";
    form.closest("li")?.classList.add("sent");
    try {
      const answer = await fetch(form.action, { method: "POST", body });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      main.replaceChildren(...page.getElementById("main").childNodes);
    } catch {
      // Only the server knows whether it was taught.
      return location.reload();
    }
    main.ariaBusy = "false";
    takeUpWork(next);
    // Those keys were meant for a list that is no longer so.
    if (!find(next) || main.querySelector(".notice.error")) waiting.length = 0;
    while (waiting.length && !isBusy()) waiting.shift()();
  }

  function press(key) {
    const rows = rowsOfQueue();
    const row = document.activeElement.closest("#queue li");
    const step = { j: 1, k: -1, arrowdown: 1, arrowup: -1 }[key];
    if (step) (row ? rows[rows.indexOf(row) + step] : rows[0])?.focus();
    else if (key === "u") main.querySelector("[data-undo]")?.click();
    else if (key === "enter") row?.querySelector("a").click();
    else row?.querySelector(`[data-key=${key}]`).click();
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("header, footer")) {
      return;
    }
    const key = event.key.toLowerCase();
    const row = event.target.closest("#queue li");
    const moves = ["j", "k", ...(row ? ["arrowdown", "arrowup"] : [])].includes(key);
    const acts = ["s", "n", "u", ...(event.target === row ? ["enter"] : [])].includes(key);
    if (moves || acts) event.preventDefault();
    // A key that is held down must not teach message after message.
    if (moves || (acts && !event.repeat)) inTurn(() => press(key));
  });
  main.addEventListener("submit", (event) => {
    event.preventDefault();
    const [row, { value }] = [event.target.closest("li"), event.submitter];
    if (!isBusy()) send(event.target, event.submitter);
    else if (row) waiting.push(() => find(row.id)?.querySelector(`button[value=${value}]`).click());
  });
  // Back and Reload then return to the same message.
  main.addEventListener("focusin", (event) => {
    const row = event.target.closest("#queue li");
    if (row) history.replaceState(null, "", `#${row.id}`);
  });
  window.addEventListener("pageshow", (event) => event.persisted && location.reload());
}

function takeDrops() {
  const input = drop.elements.file;
  const largest = Number(drop.dataset.largest);
  const send = () => {
    const isTooLarge = input.files[0]?.size > largest;
    input.setCustomValidity(isTooLarge ? `A message may have ${largest / 2 ** 20} MiB here.` : "");
    if (!input.files.length) return;
    drop.elements.message.value = "";
    drop.requestSubmit();
  };
  // After Back, the browser has put the earlier file in again.
  drop.elements.message.addEventListener("input", () => {
    input.value = "";
    input.setCustomValidity("");
  });
  input.addEventListener("change", send);
  // The whole page takes the file, or a near miss would make the browser open it.
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      drop.classList.toggle("over", type === "dragover");
      if (type === "drop") {
        input.files = event.dataTransfer.files;
        send();
      }
    });
  }
}

if (find("queue")) workQueue();
takeUpWork(location.hash.slice(1));
sendOnlyOnce();
if (drop) takeDrops();
find("link")?.select();
