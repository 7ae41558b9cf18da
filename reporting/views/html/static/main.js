// Brings to life each part that this page has.

for (const section of document.querySelectorAll("section")) {
  const title = section.querySelector("h2").firstChild.textContent.trim();
  document.querySelector("nav").append(element("a", { href: `#${section.id}` }, title));
}
document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("tr[data-group]").forEach(makeSelectable);
document.querySelectorAll(".card.scrolls").forEach(makeExpandable);
if (document.getElementById("curves")) showCurves();
if (document.getElementById("hyperparameters")) showHyperparameters();
if (document.getElementById("system")) showSystem();
document.getElementById("galleries")?.append(...report.galleries.map(galleryCard));
