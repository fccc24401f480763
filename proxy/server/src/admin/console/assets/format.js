// Numbers, times and names, as people read them.

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
];
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const toMinute = new Intl.DateTimeFormat(undefined, MINUTE);
const toSecond = new Intl.DateTimeFormat(undefined, { ...MINUTE, second: "2-digit" });

function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const ago = (time) => `${duration(Date.now() - new Date(time))} ago`;
export const left = (time) => `${duration(new Date(time) - Date.now())} left`;
export const minuteOf = (time) => toMinute.format(new Date(time));
export const secondOf = (time) => toSecond.format(new Date(time));

export const number = (value) => value.toLocaleString();
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const joined = (parts, between = " · ") => parts.filter(Boolean).join(between);
