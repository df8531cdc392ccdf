function startTimeline(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const { gpus, lanes, names, edges, opening } = data;
  const [canvas, tip, readout] = ["canvas", ".tip", "output"].map((each) => section.querySelector(each));
  const pen = canvas.getContext("2d");
  const [AXIS, TITLE, COUNTER, LANE, STREAM, SPACE] = [22, 24, 14, 17, 26, 2]; // Heights in pixels.
  const [THINNEST_BAR, NARROWEST_LABEL, TAP_SLACK, SHORTEST_VIEW_NS] = [2, 28, 5, 100];
  const [HATCH_APART, MARGIN_SHARE] = [9, 0.25]; // A gap is shown with this much of its length on each side.
  const HEAT = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
  const RANGE_COLOURS = ["#8dd3c7", "#bebada", "#fdb462", "#80b1d3", "#fccde5", "#b3de69", "#d9c77a"];
  const end = edges.at(-1);
  let [from, to] = opening;
  const middleOf = (start, stop) => (start + stop) / 2;
  let target = middleOf(from, to); // The time that the buttons and keys zoom on, or null for the view's middle.
  let outlined = null; // The lane and piece of the last jump.
  let rows = [];
  let gutter, width, colours;

  // Bars and bins become pieces alike. `busy` is the share of a piece's time that is filled.
  for (const lane of lanes) {
    lane.pieces = [];
    for (let i = 0, start = 0; i < lane.bars?.length; i += 3) {
      start += lane.bars[i];
      const [step, parts] = [lane.steps[i / 3], lane.parts[i / 3]];
      lane.pieces.push({ start, stop: start + lane.bars[i + 1], name: lane.bars[i + 2], busy: 1, step, parts });
    }
    for (let i = 0; i < lane.bins?.length; i += 3) {
      const [start, stop] = edges.slice(lane.bins[i], lane.bins[i] + 2);
      const busy = Math.min(lane.bins[i + 1] / (stop - start), 1);
      lane.pieces.push({ start, stop, name: lane.bins[i + 2], busy, isBin: true });
    }
    lane.values?.forEach((value, i) => value >= 0 && lane.pieces.push({ start: edges[i], stop: edges[i + 1], value }));
  }

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const xOf = (time) => gutter + ((time - from) / (to - from)) * (width - gutter);
  const timeOf = (x) => from + ((x - gutter) / (width - gutter)) * (to - from);
  const within = (lane, start, stop) => lane.pieces.filter((piece) => piece.start < stop && piece.stop > start);
  const overlap = (piece, start, stop) => Math.min(piece.stop, stop) - Math.max(piece.start, start);
  const rowOf = (lane) => rows.find((row) => row.lane === lane);

  // A time with enough digits to tell it from one that is `apart` later.
  function moment(ns, apart) {
    const [size, unit] = unitOf(to);
    return `${(ns / size).toFixed(clamp(Math.ceil(-Math.log10(apart / size) - 1e-9), 0, 9))} ${unit}`;
  }

  function heat(value) {
    const place = (clamp(value, 0, 100) / 100) * (HEAT.length - 1);
    const low = Math.min(Math.floor(place), HEAT.length - 2);
    const channel = (stop, at) => parseInt(HEAT[stop].slice(at, at + 2), 16);
    const mixed = [1, 3, 5].map((at) => channel(low, at) + (channel(low + 1, at) - channel(low, at)) * (place - low));
    return `rgb(${mixed.map(Math.round)})`;
  }

  function colourOf(name) {
    const [kind, , own] = names[name];
    if (kind === "range") return RANGE_COLOURS[name % RANGE_COLOURS.length];
    return own ?? colours[kind] ?? colours.kernel;
  }

  function write(text, x, y, room, colour) {
    let fitted = text;
    for (let keep = Math.min(text.length - 1, Math.floor(room / 4)); pen.measureText(fitted).width > room; keep--) {
      if (keep < 2) return;
      fitted = `${text.slice(0, keep)}…`;
    }
    pen.fillStyle = colour;
    pen.fillText(fitted, x, y);
  }

  function drawAxis(height) {
    const rough = ((to - from) * 100) / (width - gutter);
    const power = 10 ** Math.floor(Math.log10(rough));
    const apart = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
    for (let tick = Math.ceil(from / apart) * apart; tick < to; tick += apart) {
      const [x, text] = [Math.round(xOf(tick)), moment(tick, apart)];
      pen.fillStyle = colours.line;
      pen.fillRect(x, 4, 1, height);
      if (x + 4 + pen.measureText(text).width < width) write(text, x + 4, AXIS / 2, width, colours.soft);
    }
  }

  function drawCounter({ lane, top, height }) {
    for (const piece of within(lane, from, to)) {
      const left = Math.floor(Math.max(xOf(piece.start), gutter));
      pen.fillStyle = heat(piece.value);
      pen.fillRect(left, top, Math.max(Math.floor(xOf(piece.stop)) - left, 1), height);
    }
  }

  // Bins and thin bars add up in each column of pixels, which is as high as it is busy.
  function drawColumns(pieces, top, height) {
    const [busy, most] = [new Float64Array(width), new Float64Array(width)];
    const leading = [];
    for (const piece of pieces) {
      const [left, right] = [Math.max(xOf(piece.start), gutter), Math.min(xOf(piece.stop), width)];
      for (let x = Math.floor(left); x < right; x++) {
        const share = (Math.min(right, x + 1) - Math.max(left, x)) * piece.busy;
        busy[x] += share;
        if (share > most[x]) [most[x], leading[x]] = [share, piece.name];
      }
    }
    leading.forEach((name, x) => {
      const filled = Math.min(busy[x], 1) * height;
      pen.fillStyle = colourOf(name);
      pen.fillRect(x, top + height - filled, 1, filled);
    });
  }

  function drawBars({ lane, top, height }) {
    const pieces = within(lane, from, to);
    const isWide = (piece) => !piece.isBin && xOf(piece.stop) - xOf(piece.start) >= THINNEST_BAR;
    drawColumns(pieces.filter((piece) => !isWide(piece)), top, height);
    for (const piece of pieces.filter(isWide)) {
      const left = Math.max(xOf(piece.start), gutter);
      const room = Math.min(xOf(piece.stop), width) - left;
      const [kind, name] = names[piece.name];
      const isLabelled = room >= NARROWEST_LABEL;
      pen.fillStyle = colourOf(piece.name);
      pen.fillRect(left, top, isLabelled ? room - 1 : room, height);
      if (!isLabelled) continue;
      const ink = ["idle", "host", "step"].includes(kind) ? colours.ink : "#000";
      const text = kind === "idle" ? timeText(piece.stop - piece.start) : name;
      const losesUnit = kind === "idle" && pen.measureText(text).width > room - 6;
      if (!losesUnit) write(text, left + 3, top + height / 2, room - 6, ink);
    }
  }

  // Hatches what the steady figures leave out, across all lanes of a GPU.
  function drawLeftOut(gpu, number) {
    const own = rows.filter((row) => row.lane?.gpu === number);
    if (!own.length) return;
    const top = own[0].top;
    const height = own.at(-1).top + own.at(-1).height - top;
    pen.save();
    pen.beginPath();
    for (const [start, stop] of gpu.left_out.filter(([start, stop]) => start < to && stop > from)) {
      const left = Math.max(xOf(start), gutter);
      pen.rect(left, top, Math.min(xOf(stop), width) - left, height);
    }
    pen.clip();
    pen.beginPath();
    for (let x = gutter - height; x < width; x += HATCH_APART) {
      pen.moveTo(x, top + height);
      pen.lineTo(x + height, top);
    }
    pen.strokeStyle = colours.soft;
    pen.globalAlpha = 0.45;
    pen.stroke();
    pen.restore();
  }

  function drawOutline({ lane, piece }) {
    const row = rowOf(lane);
    if (!row || overlap(piece, from, to) <= 0) return;
    const left = Math.max(xOf(piece.start), gutter);
    pen.strokeStyle = colours.ink;
    pen.lineWidth = 2;
    pen.strokeRect(left, row.top, Math.min(xOf(piece.stop), width) - left, row.height);
  }

  function layOut() {
    let top = AXIS;
    rows = [];
    gpus.forEach((gpu, number) => {
      if (!gpu.shown) return;
      rows.push({ title: gpu.title, top, height: TITLE });
      top += TITLE;
      for (const lane of lanes.filter((each) => each.gpu === number)) {
        const height = { stream: STREAM, counter: COUNTER }[lane.kind] ?? LANE;
        rows.push({ lane, top, height });
        top += height + SPACE;
      }
    });
    return top;
  }

  function draw() {
    const style = getComputedStyle(section);
    const parts = ["ink", "soft", "line", "kernel", "copy", "idle", "host", "step", "path-gpu", "path-host"];
    colours = Object.fromEntries(parts.map((part) => [part, style.getPropertyValue(`--${part}`)]));
    width = canvas.clientWidth;
    gutter = width < 600 ? 64 : 112;
    if (width <= gutter) return;
    const height = layOut();
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    const font = `${width < 600 ? 11 : 12}px ${style.fontFamily}`;
    pen.font = font;
    drawAxis(height);
    for (const row of rows) {
      const middle = row.top + row.height / 2;
      pen.font = row.lane ? font : `600 ${font}`;
      if (row.lane) {
        const title = width < 600 ? row.lane.title.replace(/^(kernel |critical |micro-)/, "") : row.lane.title;
        write(title, 0, middle, gutter - 4, colours.soft);
        (row.lane.kind === "counter" ? drawCounter : drawBars)(row);
      } else {
        write(row.title, 0, middle + 2, width, colours.ink);
      }
    }
    gpus.forEach(drawLeftOut);
    if (outlined) drawOutline(outlined);
    const apart = (to - from) / 100;
    readout.textContent = `${timeText(to - from)} of ${timeText(end)}, from ${moment(from, apart)}`;
  }

  function view(start, span) {
    const fitted = clamp(span, Math.min(SHORTEST_VIEW_NS, end), end);
    from = clamp(start, 0, end - fitted);
    to = from + fitted;
    tip.hidden = true;
    draw();
  }

  // The time `around` stays under the pointer.
  function zoom(factor, around) {
    target = around;
    const span = clamp((to - from) * factor, SHORTEST_VIEW_NS, end);
    view(around - ((around - from) * span) / (to - from), span);
  }

  function zoomOnTarget(factor) {
    const span = clamp((to - from) * factor, SHORTEST_VIEW_NS, end);
    target ??= middleOf(from, to);
    view(target - span / 2, span);
  }

  function pan(pixels) {
    target = null;
    view(timeOf(gutter + pixels), to - from);
  }

  function describe(lane, piece, time) {
    const lines = tipLines(lane, piece, moment(piece.start, (to - from) / 1000), data);
    const isLeftOut = gpus[lane.gpu].left_out.some(([start, stop]) => start <= time && time < stop);
    return isLeftOut ? [...lines, "This is left out of the steady figures."] : lines;
  }

  // What lies under a pixel. An empty place on a stream stands for the GPU's gap there, if it has one.
  function textAt(x, y) {
    const lane = rows.find((row) => y >= row.top && y < row.top + row.height + SPACE)?.lane;
    if (!lane) return [];
    if (x < gutter) return [lane.title];
    const idle = lanes.filter((each) => lane.kind === "stream" && each.gpu === lane.gpu && each.kind === "idle");
    const [start, stop] = [timeOf(x - 1), timeOf(x + 1)];
    for (const each of [lane, ...idle]) {
      const under = within(each, start, stop);
      under.sort((a, b) => !!a.isBin - !!b.isBin || overlap(b, start, stop) - overlap(a, start, stop));
      if (under.length) return describe(each, under[0], timeOf(x));
    }
    return [];
  }

  function showTip(lines, x, y) {
    tip.textContent = lines.join("\n");
    tip.hidden = !tip.textContent;
    tip.style.left = `${clamp(x + 12, 0, width - tip.offsetWidth)}px`;
    tip.style.top = `${y + 18}px`;
  }

  const point = ({ x, y }) => showTip(textAt(x, y), x, y);

  // Shows a piece with its tip, and draws its GPU if that was hidden.
  function jump(lane, piece, margin) {
    gpus[lane.gpu].shown = true;
    section.querySelectorAll("input").forEach((box) => (box.checked = gpus[box.value].shown));
    outlined = { lane, piece };
    target = middleOf(piece.start, piece.stop);
    const span = Math.max((piece.stop - piece.start) * (1 + 2 * margin), SHORTEST_VIEW_NS);
    view(target - span / 2, span);
    showTip(describe(lane, piece, target), xOf(target), rowOf(lane).top + LANE / 2);
    requestAnimationFrame(() => tip.scrollIntoView({ block: "nearest" }));
  }

  // The longest piece that `wanted` accepts in the lanes of a kind, on one rank if that is given.
  function longestPiece(kind, rank, wanted) {
    const found = lanes
      .filter((lane) => lane.kind === kind && (!rank || String(gpus[lane.gpu].rank) === rank))
      .flatMap((lane) => lane.pieces.filter((piece) => wanted(piece, gpus[lane.gpu])).map((piece) => ({ lane, piece })));
    const lengthOf = ({ piece }) => piece.stop - piece.start;
    return found.sort((a, b) => lengthOf(b) - lengthOf(a) || a.piece.start - b.piece.start)[0];
  }

  // Goes where a link's or a button's data-span, data-step and data-rank say.
  function goTo({ span, step, rank }) {
    const isStep = span === "step";
    const ofRank = gpus.some((gpu) => gpu.rank !== null) && /^\d+$/.test(rank) ? rank : null;
    const found = isStep
      ? longestPiece("steps", ofRank, (piece) => piece.step === Number(step))
      : longestPiece("idle", ofRank, (piece, gpu) => !piece.isBin && piece.start === gpu.longest_gap?.[0]);
    if (found) return jump(found.lane, found.piece, isStep ? 0 : MARGIN_SHARE);
    outlined = null;
    view(0, end);
    const missing = `${isStep ? `Step ${step}` : "The longest gap"}${ofRank ? ` of rank ${ofRank}` : ""}`;
    showTip([`${missing} is not among the bars that this timeline carries.`], gutter, 0);
  }

  function placeOf(event) {
    const box = canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  const moves = {
    opening: () => {
      target = middleOf(...opening);
      view(opening[0], opening[1] - opening[0]);
    },
    gap: () => goTo({ span: "longest-gap" }),
    whole: () => view(0, end),
    in: () => zoomOnTarget(1 / 2),
    out: () => zoomOnTarget(2),
    earlier: () => pan((gutter - width) / 4),
    later: () => pan((width - gutter) / 4),
  };
  const keys = { "+": "in", "=": "in", "-": "out", ArrowLeft: "earlier", ArrowRight: "later", 0: "whole", Home: "opening", g: "gap" };
  const pointers = new Map();
  let travelled = 0;

  section.addEventListener("click", (event) => moves[event.target.dataset.move]?.());
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href="#timeline"][data-span]');
    if (link) goTo(link.dataset);
  });
  section.addEventListener("change", ({ target: box }) => {
    gpus[box.value].shown = box.checked;
    draw();
  });
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moves[keys[event.key]]();
  });
  // A plain turn of the wheel is left to scroll the page. A touchpad's pinch arrives with ctrlKey.
  const onWheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) zoom(2 ** (clamp(event.deltaY, -40, 40) / 60), timeOf(Math.max(placeOf(event).x, gutter)));
    else pan(event.deltaX);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, placeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const [was, now] = [pointers.get(event.pointerId), placeOf(event)];
    if (!was) return point(now);
    pointers.set(event.pointerId, now);
    travelled += Math.abs(now.x - was.x);
    const other = [...pointers.values()].find((place) => place !== now);
    const reach = (place) => Math.max(Math.hypot(place.x - other.x, place.y - other.y), 1);
    if (other) zoom(reach(was) / reach(now), timeOf(other.x));
    else pan(was.x - now.x);
  });
  canvas.addEventListener("pointerup", (event) => {
    pointers.delete(event.pointerId);
    if (travelled >= TAP_SLACK) return;
    const place = placeOf(event);
    if (place.x >= gutter) target = timeOf(place.x);
    point(place);
  });
  canvas.addEventListener("dblclick", (event) => {
    zoom(event.shiftKey ? 2 : 1 / 2, timeOf(Math.max(placeOf(event).x, gutter)));
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && (tip.hidden = true));
  document.addEventListener("pointerdown", (event) => event.target !== canvas && (tip.hidden = true));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  // A phone also resizes as it scrolls, which must not hide the tip of a jump.
  addEventListener("resize", () => canvas.clientWidth !== width && view(from, to - from));
  draw();
}

document.querySelectorAll("#timeline").forEach(startTimeline);
