// @ts-check
// The page is whole without this script, which only filters and sorts the table, copies rows, and helps Spyglass.
import { keepInAddress, matcher } from "./filter.js";

// Until the whole table has arrived, its rows are not laid out again and again.
document.documentElement.classList.add("arriving");
document.addEventListener("DOMContentLoaded", () => {
  document.documentElement.classList.remove("arriving");

  /** How many rows are shown before a click. Laying out thousands would make each key press slow. */
  const limit = 200;

  /**
   * @template {Element} T
   * @param {string} id
   * @param {new () => T} type
   * @returns {T}
   */
  function element(id, type) {
    const found = document.getElementById(id);
    if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
    return found;
  }

  // In Spyglass the page is a srcdoc, where following a link to a fragment would load the page around it instead.
  const framed = location.protocol === "about:";
  for (const link of framed ? document.querySelectorAll("nav a") : []) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const section = element((link.getAttribute("href") ?? "").slice(1), HTMLElement);
      section.tabIndex = -1;
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    });
  }

  document.documentElement.classList.toggle("framed", framed);

  // Not every browser lets a style sheet print what is folded.
  addEventListener("beforeprint", () => {
    const folded = document.querySelectorAll("details:not([open])");
    const unfold = (/** @type {boolean} */ open) => folded.forEach((fold) => fold.toggleAttribute("open", open));
    unfold(true);
    addEventListener("afterprint", () => unfold(false), { once: true });
  });

  async function copyRows() {
    const rows = element("csv", HTMLElement);
    const outcome = element("copied", HTMLElement);
    try {
      await navigator.clipboard.writeText(rows.textContent ?? "");
      outcome.textContent = "Copied.";
    } catch {
      getSelection()?.selectAllChildren(rows); // a frame, or a page over plain HTTP, may have no clipboard
      outcome.textContent = "The rows are selected: press Ctrl-C or ⌘C.";
    }
  }
  const copy = document.getElementById("copy");
  copy?.addEventListener("click", () => void copyRows());
  copy?.removeAttribute("hidden");

  const table = document.getElementById("table");
  const body = table?.querySelector("tbody");
  if (!table || !body) return;
  const words = element("words", HTMLInputElement);
  const group = element("group", HTMLSelectElement);
  const kind = element("kind", HTMLSelectElement);
  const all = element("all", HTMLButtonElement);
  const groups = Array.from(group.options, (option) => option.textContent ?? "").slice(1);
  const rows = Array.from(body.rows, (row) => ({ row, entry: entryOf(row) }));
  const denied = Array.from(document.querySelector("#decisions")?.querySelector("tbody")?.rows ?? [], entryOf);
  const protocols = [...new Set([...rows.map(({ entry }) => entry), ...denied].map((entry) => entry.protocol))];
  let most = limit;

  /** @param {HTMLTableRowElement} row */
  function entryOf(row) {
    const { protocol = "", min, max } = row.dataset;
    const name = row.cells[1]?.textContent ?? "";
    const text = Array.from(row.cells, (cell) => cell.textContent).join("\n").toLowerCase();
    return { protocol, minPort: Number(min), maxPort: Number(max), group: name === "every group" ? "" : name, text };
  }

  function filter() {
    const byWords = matcher(words.value, groups, protocols);
    const chosen = groups[group.selectedIndex - 1];
    const matches = (/** @type {ReturnType<typeof entryOf>} */ entry) =>
      byWords(entry) && (chosen === undefined || entry.group === chosen || entry.group === "");
    const selector = kind.selectedOptions[0]?.dataset["rows"];
    let found = 0;
    for (const { row, entry } of rows) {
      row.hidden = !(matches(entry) && (selector === undefined || row.matches(selector)));
      row.classList.toggle("beyond", !row.hidden && ++found > most);
    }
    all.hidden = found <= most;
    all.textContent = `Show all ${found} rows`;
    const closed = words.value.trim() ? denied.filter(matches).length : 0;
    element("shown", HTMLElement).textContent = `${found} of ${rows.length} rows match.` +
      (closed > 0 ? ` Under “Closed on purpose”, ${closed} of ${denied.length} match.` : "");

    // Paper has no controls, and its reader must still learn that rows were left out.
    const terms = [words.value.trim(), chosen && `group ${chosen}`, selector && kind.selectedOptions[0]?.text];
    const note = element("filtered", HTMLElement);
    note.hidden = found === rows.length;
    note.textContent = `Filtered by: ${terms.filter(Boolean).join("; ")}`;
  }

  /** Sets the controls from the address, so that they agree with it after Back, a reload, or a shared link. */
  function followAddress() {
    const asked = new URLSearchParams(location.search);
    words.value = asked.get("filter") ?? "";
    group.selectedIndex = groups.indexOf(asked.get("group") ?? "") + 1;
    kind.selectedIndex = Math.max(Array.from(kind.options).findIndex(({ value }) => value === asked.get("show")), 0);
    filter();
  }

  /**
   * Returns what a cell is sorted by: its text, or its mark with the worst first.
   * @param {HTMLTableRowElement} row
   * @param {number} column
   */
  function keyOf(row, column) {
    const cell = row.cells[column];
    const mark = cell?.querySelector("i");
    return mark ? String("npumy".indexOf(mark.className)) : (cell?.textContent ?? "");
  }

  const collator = new Intl.Collator("en", { numeric: true });
  const headings = Array.from(table.querySelectorAll("thead th"));
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keys = new Map(rows.map(({ row }) => [row, keyOf(row, column)]));
      rows.sort((a, b) => sign * collator.compare(keys.get(a.row) ?? "", keys.get(b.row) ?? ""));
      body.replaceChildren();
      for (const { row } of rows) body.append(row);
      filter();
    });
  });

  all.addEventListener("click", () => {
    const next = body.querySelector(".beyond");
    most = Infinity;
    filter();
    if (next instanceof HTMLElement) {
      next.tabIndex = -1;
      next.focus({ preventScroll: true }); // the button, which had the focus, is gone
    }
  });
  for (const control of [words, group, kind]) {
    control.addEventListener("input", () => {
      filter();
      keepInAddress({ filter: words.value, group: groups[group.selectedIndex - 1] ?? "", show: kind.value });
    });
  }
  addEventListener("popstate", followAddress);
  element("filters", HTMLElement).hidden = false;
  followAddress();
});
