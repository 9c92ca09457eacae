import { keyMatcher } from "../manifest/index.js";
import type { Draft } from "./draft.js";

/** `ignoreChanges` takes the server's keys, so an entry that names a typed property would ignore nothing. */
export function checkIgnored(draft: Draft, globs: readonly string[] = []): void {
  if (globs.length === 0) return;
  const keys = [
    ...draft.config.origins().map(([key, field]) => ({ field, label: key, names: [key, `config.${key}`] })),
    ...[...draft.devices].flatMap(([name, device]) =>
      device.origins().map(([key, field]) => {
        const label = `devices.${name}.${key}`;
        return { field, label, device: `devices.${name}`, names: [label, `devices.${name}`, "devices"] };
      }),
    ),
  ];
  for (const glob of globs.filter(Boolean)) {
    const matches = keyMatcher([glob]);
    if (keys.some(({ names }) => names.some((name) => matches(name)))) continue;
    const meant = keys.filter(({ field }) => matches(field) || field.startsWith(`${glob}.`));
    if (meant.length === 0) continue;
    const wholeDevices = meant.flatMap((key) => ("device" in key && key.label === `${key.device}.type` ? key : []));
    const labels = wholeDevices.length > 0 ? wholeDevices.map(({ device }) => device) : meant.map(({ label }) => label);
    draft.warn(
      "ignoreChanges",
      `"${glob}" names a property and not the server's keys, so it ignores nothing.`,
      `Write ${labels.map((label) => `"${label}"`).join(", ")}.`,
    );
  }
}
