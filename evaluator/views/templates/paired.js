// The paired interval of two entries. It follows `difference` in metrics/intervals.py, and a test holds the two equal.
"use strict";

// Each file under data/ puts its value here.
const loaded = {};

async function load(name) {
  if (!(name in loaded)) {
    await new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: `data/${name}.js`, onload, onerror }));
    });
  }
  return loaded[name];
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return Array.from(new Float32Array(await new Response(stream).arrayBuffer()));
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;

function sumOfSquares(values) {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2));
}

function studentQuantile(quantiles, freedom) {
  const place = (quantiles.length - 1) / Math.max(1, freedom);
  const below = Math.min(Math.floor(place), quantiles.length - 2);
  return quantiles[below] + (place - below) * (quantiles[below + 1] - quantiles[below]);
}

// The first entry less the second, or null if they were tested on different images.
async function pairedDifference(firstKey, secondKey) {
  const [first, second, quantiles] = await Promise.all([firstKey, secondKey, "quantiles"].map(load));
  if (first.test !== second.test) return null;
  const [a, b] = await Promise.all([first, second].map((entry) => Promise.all(entry.seeds.map(unpack))));
  const onImage = (seeds, image) => mean(seeds.map((seed) => seed[image]));
  const gaps = a[0].map((_, image) => onImage(a, image) - onImage(b, image));
  const parts = [{ variance: (sumOfSquares(gaps) + 1) / gaps.length ** 2, freedom: Math.max(1, gaps.length - 1) }];
  for (const seeds of [a, b].filter((side) => side.length > 1)) {
    const freedom = seeds.length - 1;
    parts.push({ variance: sumOfSquares(seeds.map(mean)) / freedom / seeds.length, freedom });
  }
  const variance = sum(parts.map((part) => part.variance));
  const freedom = variance ** 2 / sum(parts.map((part) => part.variance ** 2 / part.freedom));
  const reach = studentQuantile(quantiles, freedom) * Math.sqrt(variance);
  const value = mean(gaps);
  return { value, low: value - reach, high: value + reach, seeds: [a.length, b.length], images: gaps.length };
}
