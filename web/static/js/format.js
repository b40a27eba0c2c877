// Puts numbers into words.

const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

function spanParts(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const parts = units.map(([unit, size], i) => [Math.floor((i ? whole % units[i - 1][1] : whole) / size), unit]);
  return parts.slice(parts.findIndex(([count]) => count)); // For none, that is the seconds.
}

/** "4m" */
export const roughSpan = (seconds) => spanParts(seconds)[0].join("");

/** "4m 12s" */
export const span = (seconds) =>
  spanParts(seconds).slice(0, 2).filter(([count], i) => count || !i).map((part) => part.join("")).join(" ");

/** Counts in thousands, as disks are sold. */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const memory = (count) => `${Number((count / 2 ** 30).toFixed(1))} GiB`;

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

export const timeOfDay = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

export const moment = (time) => time && `${day(time)}, ${timeOfDay(time)}`;
