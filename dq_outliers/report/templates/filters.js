// The page reads in full without this. It only adds the filters.
const filters = document.getElementById("filters");
const has = (list, wanted) => !wanted || (list || "").split(" ").includes(wanted);
filters.hidden = false;
filters.addEventListener("change", () => {
  const status = filters.elements.status.value;
  const column = filters.elements.column.value;
  for (const item of document.querySelectorAll("[data-columns]")) {
    item.hidden = !(has(item.dataset.status, status) && has(item.dataset.columns, column));
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !section.querySelector("[data-columns]:not([hidden])");
  }
  for (const fold of document.querySelectorAll(".fold")) fold.open = Boolean(status || column);
});
