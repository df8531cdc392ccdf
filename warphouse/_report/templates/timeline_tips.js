// The words of the timeline's tips.
const unitOf = (ns) => [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size) ?? [1, "ns"];

function timeText(ns) {
  const [size, unit] = unitOf(ns);
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

const shareText = (share) => (share < 0.005 ? "under 1%" : `${Math.round(share * 100)}%`);

// The causes of a gap, which add up to all of it, each with the places where the host spent much of it.
function gapLines({ start, stop, parts }, reasons) {
  const UNKNOWN = "cause not known";
  const causes = new Map();
  const add = (cause, ns, place) => {
    if (!causes.has(cause)) causes.set(cause, { ns: 0, places: [] });
    causes.get(cause).ns += ns;
    if (place) causes.get(cause).places.push(`\u2003${timeText(ns)} in ${place}`);
  };
  let rest = stop - start;
  for (let i = 0; i < parts.length; i += 2) {
    const [cause, place] = reasons[parts[i]];
    add(cause ?? UNKNOWN, parts[i + 1], place);
    rest -= parts[i + 1];
  }
  if (rest > 0) add(UNKNOWN, rest);
  return [...causes]
    .sort(([, a], [, b]) => b.ns - a.ns)
    .flatMap(([cause, { ns, places }]) => [`${cause}: ${timeText(ns)}, ${shareText(ns / (stop - start))}`, ...places]);
}

// The tip of a bar or a bin. `since` is its start, in words.
function tipLines(lane, piece, since, { names, reasons }) {
  const span = timeText(piece.stop - piece.start);
  if (lane.kind === "counter") return [`${lane.title}: ${piece.value}%`, `the mean in a bin of ${span}`];
  const name = names[piece.name][1];
  if (piece.isBin && lane.kind === "idle") return [`Short gaps fill ${shareText(piece.busy)} of this ${span}`];
  if (piece.isBin) return [`Short bars fill ${shareText(piece.busy)} of this ${span}`, `most of all ${name}`];
  if (lane.kind === "idle") return [`GPU idle for ${span}`, ...gapLines(piece, reasons)];
  return [lane.kind === "path" ? `The critical path is on the ${name}` : name, `${span}, from ${since}`];
}
