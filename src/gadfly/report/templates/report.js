"use strict";

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const numeric = "value" in body.rows[0].cells[column].dataset;
      const current = header.getAttribute("aria-sort");
      const rising = current ? current === "descending" : !numeric;
      const compare = (a, b) =>
        numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
      const rows = [...body.rows];
      rows.sort((a, b) => (rising ? 1 : -1) * compare(a.cells[column], b.cells[column]));
      body.append(...rows);
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", rising ? "ascending" : "descending");
    });
  });
}

function makeSearchable(section) {
  const pageSize = Number(section.dataset.pageSize);
  const search = section.querySelector("input");
  const choices = [...section.querySelectorAll("select")];
  const more = section.querySelector(".more button");
  const textsOf = (card, tag) =>
    [...card.querySelectorAll(tag)].map((part) => part.textContent.toLowerCase());
  const examples = [...section.querySelectorAll(".example")].map((card) => ({
    card,
    texts: textsOf(card, "p"),
    editedWords: textsOf(card, "del"),
  }));
  const EDITED = "edited:";

  function matches({ card, texts, editedWords }) {
    const query = search.value.trim().toLowerCase();
    const chosen = ({ name, value }) => !value || card.dataset[name].split(" ").includes(value);
    const found = query.startsWith(EDITED)
      ? editedWords.includes(query.slice(EDITED.length).trim())
      : texts.some((text) => text.includes(query));
    return found && choices.every(chosen);
  }

  let open = 0;
  function show(count) {
    const found = examples.filter(matches);
    const shown = new Set(found.slice(0, count));
    examples.forEach((example) => (example.card.hidden = !shown.has(example)));
    open = shown.size;
    more.hidden = open === found.length;
    section.querySelector("output").textContent = found.length
      ? `Showing ${open.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`
      : "No example on this page matches.";
  }

  section.querySelector(".filters").addEventListener("input", () => show(pageSize));
  more.addEventListener("click", () => show(open + 5 * pageSize));
  for (const link of document.querySelectorAll("[data-word]")) {
    link.addEventListener("click", () => {
      search.value = EDITED + link.textContent;
      choices.forEach((choice) => (choice.value = ""));
      show(pageSize);
    });
  }
  show(pageSize);
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
if (document.querySelector("#examples .example")) makeSearchable(document.getElementById("examples"));
// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
});
