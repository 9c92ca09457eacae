import type { Plan } from "@lxdcdk/lxd";

/** A line for each changed field, as in `shop/db limits.cpu: 1 -> 2`. */
export function editsOf({ changes }: Plan): string[] {
  return changes.flatMap(({ path, fields }) =>
    fields.map(
      (field) =>
        `${path} ${field.path.at(-1)}: ${field.before} -> ${field.after}${field.cause === "drift" ? " (drift)" : ""}`,
    ),
  );
}
