"use strict";

const filter = document.getElementById("filter");
const matches = document.getElementById("matches");
const groups = Array.from(document.querySelectorAll(".group"), (element) => ({
  element,
  text: element.textContent.toLowerCase(),
}));

// A group stays if it has every word, even in a part that is closed.
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);

  for (const { element, text } of groups) {
    element.hidden = !words.every((word) => text.includes(word));
  }
  const shown = groups.filter(({ element }) => !element.hidden).length;
  matches.textContent = words.length ? `Showing ${shown} of ${groups.length}` : "";
});

filter.hidden = groups.length === 0;
