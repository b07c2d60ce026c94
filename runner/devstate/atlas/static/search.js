// Searches INDEX, from index.js, as explain/search.py does. Its text reaches the page only as text nodes.
"use strict";

const ROWS_SHOWN = 12;

const form = document.querySelector("form.search");
const countsOf = new Map(INDEX.counts.map(([word, counts]) => [word, new Map(counts)]));
const named = new Map(INDEX.names);
const fillers = new Set(INDEX.fillers);
const synonyms = new Map(INDEX.synonyms);

const found = (pattern, text) => text.match(new RegExp(pattern, "g")) ?? [];
const names = (text) => found(INDEX.name, text);
const isMeant = (word) => !fillers.has(word);
const stem = (word) => word.replace(new RegExp(INDEX.ending), "");
const worth = (word) => Math.round(100 * Math.log(1 + INDEX.topics.length / (countsOf.get(word)?.size ?? 1)));

function rewritten(question) {
  return INDEX.rewrites.reduce((text, [pattern, by]) => text.replace(new RegExp(pattern, "gi"), by), question);
}

function words(text) {
  return names(text).flatMap((name) => {
    const parts = synonyms.has(stem(name.toLowerCase())) ? [] : found(INDEX.part, name);
    const spelt = new Set([name, ...parts].map((word) => word.toLowerCase()));
    return [...spelt].filter(isMeant).map((word) => synonyms.get(stem(word)) ?? stem(word));
  });
}

function wordsWithErrors(question) {
  const quoted = [];
  let rest = ` ${names(question).join(" ")} `;
  for (const [quote, word] of INDEX.quotes) {
    for (let start; (start = rest.toLowerCase().indexOf(` ${quote} `)) >= 0; ) {
      rest = rest.slice(0, start) + rest.slice(start + quote.length + 1);
      quoted.push(word);
    }
  }
  return [...words(rest), ...quoted];
}

function cuedBy(question) {
  const said = ` ${wordsWithErrors(question).join(" ")} `;
  const cued = new Map();
  for (const [place, cues] of INDEX.cues) {
    const fits = cues.map((cue) => cue.map((part) => part.filter((each) => said.includes(` ${each} `))));
    const heard = fits.filter((fit) => fit.every((part) => part.length)).flat(2);
    if (heard.length) cued.set(place, new Set(heard.join(" ").split(" ")));
  }
  return cued;
}

function hasAll(place, keywords) {
  const least = names(keywords).length === 1 ? INDEX.detail : INDEX.claim;
  return INDEX.topics[place].answersByWords && words(keywords).every((word) => countsOf.get(word)?.get(place) >= least);
}

function search(typed) {
  const question = rewritten(typed);
  const scores = new Map();
  const add = (place, points) => scores.set(place, (scores.get(place) ?? 0) + points);
  for (const word of new Set(words(question))) {
    for (const [place, count] of countsOf.get(word) ?? []) {
      add(place, Math.floor((worth(word) * count) / (count + INDEX.half)));
    }
  }
  const least = Math.max(0, ...scores.values()) * INDEX.worstFit;
  const cued = cuedBy(question);
  for (const [place, heard] of cued) heard.forEach((word) => add(place, worth(word)));
  const near = [...scores.keys()]
    .filter((place) => cued.has(place) || scores.get(place) >= least)
    .sort((a, b) => scores.get(b) - scores.get(a) || a - b);
  const nearestGuides = near.filter((place) => INDEX.topics[place].isGuide).slice(0, INDEX.guidesFirst);
  const guidesFirst = [...new Set([...nearestGuides, ...near])];
  const spelt = names(question).map((name) => name.toLowerCase());
  const first =
    named.get(spelt.filter(isMeant).join(" ")) ??
    near.find((place) => cued.get(place)?.has(INDEX.quoted)) ??
    near.find((place) => cued.has(place) && INDEX.topics[place].isUncovered) ??
    near.find((place) => cued.has(place) && !INDEX.topics[place].isCase) ??
    near.find((place) => cued.has(place)) ??
    guidesFirst.find((place) => spelt.every(isMeant) && hasAll(place, question)) ??
    0;
  const others = guidesFirst.filter((place) => place !== first).map((place) => INDEX.topics[place]);
  return [INDEX.topics[first], ...others.filter((topic) => !topic.isUncovered)];
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function card({ title, summary, advice, page, rows = [] }) {
  const made = element(
    "article",
    { className: "card" },
    element("a", { href: page, className: "id" }, title),
    element("p", {}, summary),
  );
  if (advice) made.append(element("cite", {}, advice));
  if (rows.length) {
    const links = element("nav", { className: "chips" }, ...rows.map(([name, href]) => element("a", { href }, name)));
    const count = element("summary", {}, `${rows.length} rows`);
    made.append(rows.length > ROWS_SHOWN ? element("details", {}, count, links) : links);
  }
  return made;
}

function show() {
  const question = form.elements.q.value.trim();
  const [first, ...near] = search(question);
  const notice = element("p", { className: "notice" }, near.length ? `${first.title} ${INDEX.nearest}` : first.title);
  const hits = [first.isUncovered ? notice : card(first), ...near.map(card)];
  document.querySelector("#hits").replaceChildren(...(question ? hits : []));
  document.querySelector("#welcome").hidden = !first.isUncovered || near.length > 0;
  form.querySelector("output").textContent = question ? (first.isUncovered ? "No answer" : `${hits.length} found`) : "";
}

form.elements.q.value = new URLSearchParams(location.search).get("q") ?? "";
form.addEventListener("input", () => {
  show();
  // So that the address can be shared, and the way back leads to these hits.
  history.replaceState(null, "", `?${new URLSearchParams({ q: form.elements.q.value })}`);
});
show();
