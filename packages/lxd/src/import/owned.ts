import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { accountsQuery, modeText } from "../kinds/guest/permissions.js";
import { pathQuery } from "../kinds/guest/reading.js";
import { refOf } from "../kinds/instance/state.js";
import { type FieldId, idsIn, labelOf, pathOf, sameValue } from "../model/fields.js";
import { checksum, type Marker, SECRET } from "../model/marker.js";
import { withDescendants } from "../plan/select.js";
import { type Graph, isKept, type Resource } from "../provider/resource.js";
import { type Chosen, userSetFields } from "./choose.js";
import { catalogProps, type Form } from "./form.js";
import { FORMS } from "./forms/index.js";
import { AppWriter } from "./program.js";
import type { ImageRemotes } from "./reader.js";
import type { ImportedApp } from "./types.js";

/** Writes the statements for resources that stacks own, as those are now, so that an edit by hand can go into the code. */
export function importOwned(
  graph: Graph,
  globs: readonly string[],
  project: string | undefined,
  remotes: ImageRemotes,
): ImportedApp {
  const owned = graph.resources.flatMap((resource) => {
    const { marker, gone } = resource.live ?? {};
    return marker && !gone && !isKept(resource) && (project ?? marker.home) === marker.home ? { resource, marker } : [];
  });
  const absent = globs.filter((glob) => !owned.some(({ marker }) => withDescendants([glob])(marker.path)));
  const mend = "`lxdcdk ls` lists the construct paths.";
  if (absent.length > 0)
    throw new LxdcdkError(absent.map((glob) => ({ message: `No stack owns anything at ${glob}.`, mend })));

  const isNamed = withDescendants(globs);
  const named = owned.filter(({ marker }) => isNamed(marker.path));
  const notices: Problem[] = [];
  const chosen = named.flatMap(({ resource, marker }) => {
    const found = resource.kind.name === "guest-file" ? fileAsItIs(resource, marker) : asItIs(resource, marker);
    if (typeof found !== "string") {
      const edited = editedFields(found, marker).map(labelOf);
      if (edited.length > 0)
        notices.push({ path: marker.path, message: `It differs from the code in ${edited.join(", ")}.` });
    } else if (globs.includes(marker.path))
      notices.push({ path: marker.path, message: `It is left out, because ${found}.` });
    return typeof found === "string" ? [] : found;
  });
  const { stack: name = "", home = "" } = named[0]?.marker ?? {};
  const app = new AppWriter({ name, home, props: {} }, remotes).writeOwned(chosen);
  return { ...app, notices: [...notices, ...app.notices] };
}

/** A text in place of a result completes "It is left out, because …". */
function asItIs(resource: Resource, marker: Marker): Chosen | string {
  const { kind } = resource;
  if (!kind.api || kind.facts.hasOpenFields) return `lxdcdk cannot write the code for this ${kind.noun()}`;
  const form = FORMS.get(kind.name) ?? {};
  const fields = [...userSetFields(resource, form)].filter(([id, value]) => {
    if (marker.declared[id] !== undefined) return marker.declared[id] !== SECRET || pathOf(id).length > 1;
    return marker.baseline?.[id] !== null && !sameValue(marker.baseline?.[id], value);
  });
  // Another spelling of the image would rebuild an instance.
  const props: Form["props"] = (reader) => ({
    ...(form.props ?? catalogProps)(reader),
    ...(kind.power && { image: marker.image }),
    ...marker.lifecycle,
  });
  return { resource, form: { ...form, props }, fields: new Map(fields) };
}

function fileAsItIs(resource: Resource, marker: Marker): Chosen | string {
  const { graph, address } = resource;
  if (marker.declared.content === SECRET) return "it holds a secret";
  const instance = refOf({ ...address, name: address.parent ?? "" });
  const found = graph.query(pathQuery(instance, address.name, { sizes: [] }));
  const [entry, content] = [found?.entry, found?.content?.text];
  if (!entry || content === undefined) return found?.failure ?? "it is missing, large or not text";
  const { uid, gid } = entry;
  const mode = modeText(entry.mode);
  // An owner or a group that the code gives by name stays a name, if the guest has one for the id.
  const accounts = marker.declared.owner || marker.declared.group ? graph.query(accountsQuery(instance)) : undefined;
  const nameOf = (field: "owner" | "group", id: number): string | undefined => {
    if (!accounts || !marker.declared[field]) return undefined;
    const names = [...accounts[field]].flatMap(([name, its]) => (its === id ? name : []));
    return names.find((name) => checksum(name) === marker.declared[field]) ?? names[0];
  };
  const [owner, group] = [nameOf("owner", uid), nameOf("group", gid)];
  const props: Form["props"] = ({ left, writer }) => {
    left.clear();
    const text = writer.conceal("content", "content", content) ?? content;
    return {
      path: address.name,
      content: text,
      mode,
      ...(owner === undefined ? { uid: uid || undefined } : { owner }),
      ...(group === undefined ? { gid: gid || undefined } : { group }),
      ...marker.lifecycle,
    };
  };
  const named = accounts && { owner: owner ?? uid, group: group ?? gid };
  const compared = Object.entries({ content, mode, uid, gid, ...named }).filter(([id]) => id in marker.declared);
  return { resource, form: { nameless: true, props }, fields: new Map(compared as [FieldId, string | number][]) };
}

/** A checksum cannot tell an edit from a deploy-time value, so a field that has one is listed too. */
function editedFields({ resource: { kind }, fields }: Chosen, { declared }: Marker): FieldId[] {
  const removed = idsIn(declared).filter(
    (id) => pathOf(id).length > 1 && !fields.has(id) && declared[id] !== checksum(""),
  );
  const isEdited = (id: FieldId): boolean =>
    ![SECRET, checksum(fields.get(id) ?? "")].includes(declared[id] ?? "") && !kind.schema.serverChooses(id);
  return [...[...fields.keys()].filter(isEdited), ...removed];
}
