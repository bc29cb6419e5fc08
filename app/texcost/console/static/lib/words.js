// Figures as people read them. English throughout, so that a point always marks the decimals.

const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const whole = formatter({ maximumFractionDigits: 0 });
/** A cost exactly as it was given. */
export const exact = formatter({ maximumSignificantDigits: 15 });
const rounded = formatter({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
export const amount = (value) => (value && Math.abs(value) < 1e-4 ? value.toExponential(1) : rounded(value));

/** Never rounds a doubt to certainty. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${(100 * share).toFixed(share === 0 || share === 1 ? 0 : 1)}%`;
}

/** A model's probability is an estimate, so it is never shown as certain. */
export const probability = (value) => percent(Math.min(Math.max(value, 1e-9), 1 - 1e-9));

export const count = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const range = ([low, high], format = amount) => `${format(low)} to ${format(high)}`;
export const quoted = (label) => `“${label}”`;
export const pValue = (p) => (p < 0.001 ? "<0.001" : p.toFixed(3));
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const reference = (stored) => `${stored.name}@${stored.version}`;
export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
