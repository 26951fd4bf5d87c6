"use strict";
// The inverse of report/packing.py.
async function unpack(element) {
  const deflated = Uint8Array.from(atob(element.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  const revive = (_, value) => (value?.packedAt === undefined ? value : numbers(bytes.subarray(end + 1), value));
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)), revive);
}

function numbers(bytes, { packedAt, shape, scale, dropped }) {
  const count = shape[0] * (shape[1] ?? 1);
  const bits = new Uint32Array(count);
  for (let i = 0, sum = 0; i < count; i++) {
    let step = 0;
    for (let plane = 0; plane < 4; plane++) step |= bytes[packedAt + plane * count + i] << (8 * plane);
    sum = (sum + ((step >>> 1) ^ -(step & 1))) | 0;
    bits[i] = sum << dropped;
  }
  const values = Array.from(new Float32Array(bits.buffer), (value) => (Number.isNaN(value) ? null : value * scale));
  if (shape.length === 1) return values;
  return Array.from({ length: shape[0] }, (_, row) => values.slice(row * shape[1], (row + 1) * shape[1]));
}
