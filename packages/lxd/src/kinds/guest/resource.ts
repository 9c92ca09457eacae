import { isDeepStrictEqual } from "node:util";
import { CATALOG } from "@lxdcdk/core/catalog";
import { asText, attributesIn, evaluate, inputsOf, type Json, type Value } from "@lxdcdk/core/manifest";
import { commandOf, type RecordedCommands } from "../../model/command.js";
import { checksum, SECRET } from "../../model/marker.js";
import { describeSecret } from "../../model/secret.js";
import { commit } from "../../provider/job.js";
import type { Kind } from "../../provider/kind.js";
import { type Proposal, type Proposals, refuse } from "../../provider/proposal.js";
import {
  type DesiredResource,
  type Edit,
  isNew,
  isServing,
  type Resource,
  runsAfterwards,
  titleOf,
} from "../../provider/resource.js";
import { refOf } from "../instance/state.js";
import { guestKind, impactOfCommand, putOff } from "./kind.js";
import { wasThere } from "./ownership.js";
import { applyIfDifferent, commandsOf, isDue, removeIfOwn } from "./resource-steps.js";
import { agrees, describeState, type State, stateQuery, trimmed } from "./state.js";

/** Anything in a guest that the app's own commands read, set and remove. */
export const guestResource: Kind = {
  ...guestKind(
    CATALOG["guest-resource"],
    { desired: [refuseSecrets, compareState], removed: [rateRemoval], final: [refuseWhileStopped] },
    (resource) => [resource.marker.unfinished?.run ? commit : (job) => applyIfDifferent(job, resource)],
    [removeIfOwn],
  ),
  // A name that the code gives says which thing in the guest is meant. The default one only repeats the construct path.
  rename: { parts: ["name"], keepsIdentity: ({ path, name }) => path.endsWith(`/${name}`) },
  isDue,
};

/** Synthesis refuses a `Secret` in arguments. This finds one that comes as plain text, or from another resource. */
function* refuseSecrets({ graph, desired }: DesiredResource): Proposals {
  for (const field of ["read", "apply", "remove"] as const) {
    const spec = desired.manifest.spec[field] as { readonly command: Value } | undefined;
    const exposed = (field === "apply" ? spec?.command : spec) ?? null;
    const isInherited = graph.isSecret(attributesIn(exposed));
    if (!isInherited && !graph.secrets.areIn(withoutTokens(exposed))) continue;
    const message = "This holds the value of a secret, which the guest's processes could read.";
    yield refuse({ field, message, mend: "Pass the Secret itself, in `environment`." });
  }
}

const withoutTokens = (value: Value): Json => evaluate(value, () => "");

function* compareState(resource: DesiredResource): Proposals {
  const { graph, desired, live } = resource;
  const instance = graph.parentOf(resource);
  if (!instance) return;
  const { spec, options = {} } = desired.manifest;
  const recorded = live?.marker?.commands;
  const wanted = commandsOf(spec, (token) => {
    const resolution = graph.resolve(token);
    return "value" in resolution ? resolution.value : undefined;
  });
  const edits = commandEdits(resource, recorded, wanted);
  const isRecorded = recorded !== undefined && !edits.some(({ id }) => id === "read");
  const isEdited = resource.edits.some(({ id }) => id === "value") && !desired.ignores("value");
  const isPending = isNew(resource) || resource.hasWork || isEdited;
  // What was in the guest before the stack stays on record through a rebuild, since it may be on a volume.
  const former = { baseline: live?.marker?.baseline, commands: recorded, removalImpact: live?.marker?.removalImpact };
  yield { marker: former, isConditional: false };

  if (!runsAfterwards(instance)) {
    if (isPending || edits.length > 0) return yield putOff(instance);
    return yield { edits: [], ...uncompared(`the ${titleOf(instance)} is stopped`) };
  }
  const isSame = isRecorded && !edits.some(({ id }) => id === "remove") && hasAttributes(wanted, recorded);
  yield { marker: { commands: isSame ? recorded : wanted, removalImpact: options.removalImpact } };
  const work = { hasWork: true, ...impactOfCommand(instance, options.impact) };
  if (isNew(resource)) return yield { ...work, edits: [valueEdit(resource, work)] };
  if (desired.ignores("value") && recorded && !resource.hasWork) return yield { edits, isRecordOnly: true };

  const found = lookAt(resource, instance, isRecorded ? wanted.read : undefined);
  const change = isEdited ? [valueEdit(resource, work)] : [];
  if ("obstacle" in found) {
    const isRead = found.isTemporary || isPending || !isRecorded;
    if (!isRead) return yield { edits, isRecordOnly: true, ...(found.obstacle && uncompared(found.obstacle)) };
    const note =
      found.obstacle && `It is not compared: ${found.obstacle}. The deploy reads it, and applies it if it differs.`;
    return yield { ...work, edits: [...change, ...edits], isConditional: !isEdited, note: note || undefined };
  }
  if (agrees(found.state, found.value)) return yield { edits, isRecordOnly: true };
  const isDrift = !isPending && [checksum(found.value), SECRET].includes(resource.marker.declared.value ?? "");
  yield {
    ...work,
    edits: [{ ...valueEdit(resource, work, found.state), cause: isDrift ? "drift" : "code" }, ...edits],
    // A read may fail only because something else is down, which this deploy puts right first.
    ...(found.state.exitCode !== 0 && { isConditional: true, note: `Its read ${describeState(found.state)}` }),
  };
}

function uncompared(obstacle: string): Proposal {
  return { uncompared: { field: "value", message: `It is not compared: ${obstacle}.` } };
}

type Found =
  | { readonly state: State; readonly value: string }
  /** `isTemporary`: the deploy will be able to read it. An empty `obstacle` is that of a plan without a server. */
  | { readonly obstacle: string; readonly isTemporary: boolean };

/** `diff` runs on code that nobody has reviewed, so `read` is given only if a deploy has recorded the same. */
function lookAt({ graph, desired }: DesiredResource, instance: Resource, read: Value | undefined): Found {
  const { live } = instance;
  if (read === undefined) return { obstacle: "this read command has not been deployed yet", isTemporary: true };
  if (instance.restoration) return { obstacle: "its instance has not been restored yet", isTemporary: true };
  if (!live || !isServing(live))
    return { obstacle: `the ${titleOf(instance)} is not running`, isTemporary: instance.selected && !!instance.action };
  const { value: declared = "", remove } = desired.manifest.spec;
  // A value in `remove` that only the deploy will know has to be recorded then.
  const resolution = graph.resolve([read, declared, attributesIn(remove)]);
  if ("missing" in resolution) {
    const { missing, later } = resolution;
    return { obstacle: missing.charAt(0).toLowerCase() + missing.slice(1, -1), isTemporary: later };
  }
  const [command, value] = resolution.value as [Json, Json];
  const state = graph.query(stateQuery(refOf(live.address), desired.manifest.path, commandOf(command)));
  if (state === undefined || typeof state === "string") return { obstacle: state ?? "", isTemporary: false };
  return { state, value: asText(value) };
}

function valueEdit({ graph, desired, live }: DesiredResource, { impact = "none" }: Proposal, state?: State): Edit {
  const { value = "" } = desired.manifest.spec;
  if (graph.isSecret(value) || live?.marker?.declared.value === SECRET)
    return { id: "value", after: value, cause: "code", impact, secret: true };
  const resolution = graph.resolve(value);
  const after = "value" in resolution ? trimmed(asText(resolution.value)) : value;
  return { id: "value", before: state?.text || undefined, after: after || undefined, cause: "code", impact };
}

/** Shows a reviewer each command that the code changes. A new timeout is no change to what runs. */
function commandEdits(
  resource: DesiredResource,
  recorded: RecordedCommands | undefined,
  wanted: RecordedCommands,
): Edit[] {
  const { graph, desired, live, marker } = resource;
  const shown = (spec: Value | undefined): Json | undefined => {
    if (spec === undefined) return undefined;
    const {
      command,
      timeout: _,
      ...settings
    } = commandOf(
      evaluate(spec, (input) => {
        if (input.$token === "secret") return `(the secret in ${describeSecret(input)})`;
        const resolution = graph.isSecret(input) ? { value: "(secret)" } : graph.resolve(input);
        return "value" in resolution ? resolution.value : "(known during the deploy)";
      }),
    );
    const given = Object.entries(settings).filter(([, value]) => value !== undefined);
    return given.length > 0 ? { command, ...Object.fromEntries(given) } : command;
  };
  const edits = (["read", "remove"] as const).flatMap((id): Edit[] => {
    const [before, after] = [shown(recorded?.[id]), shown(wanted[id])];
    // A value that cannot be had, such as the address of a stopped instance, is taken to be as recorded.
    const resolution = graph.resolve(attributesIn(wanted[id]));
    const isAsDeclared =
      "missing" in resolution && !resolution.later && live?.marker?.declared[id] === marker.declared[id];
    return isAsDeclared || isDeepStrictEqual(before, after)
      ? []
      : [{ id, before, after, cause: "code", impact: "none" }];
  });
  if (!resource.edits.some(({ id }) => id === "apply")) return edits;
  return [...edits, { id: "apply", after: shown(desired.manifest.spec.apply), cause: "code", impact: "none" }];
}

/** Whether either still has deploy-time values, and so cannot take the other's place. */
function hasAttributes(...records: RecordedCommands[]): boolean {
  return attributesIn(records.flatMap((record) => Object.values(record))).length > 0;
}

function* rateRemoval(resource: Resource): Proposals {
  const instance = resource.graph.parentOf(resource);
  const marker = resource.live?.marker;
  if (resource.action !== "delete" || !instance || instance.action === "delete" || !marker?.commands) return;
  const { remove } = marker.commands;
  if (remove === undefined) return yield { note: "It has no remove command, so the guest stays as it is." };
  if (wasThere(marker)) return yield { note: "It was there before the stack declared it, so it stays as it is now." };
  const secrets = inputsOf(remove).flatMap((input) => (input.$token === "secret" ? describeSecret(input) : []));
  const note = `Its remove command runs${secrets.length > 0 ? `, with the secret in ${secrets.join(" and ")}` : ""}.`;
  yield { ...impactOfCommand(instance, marker.removalImpact ?? "none"), note };
}

function* refuseWhileStopped(resource: Resource): Proposals {
  const instance = resource.graph.parentOf(resource);
  const marker = resource.live?.marker;
  if (resource.action !== "delete" || !instance?.live || !marker?.commands?.remove || wasThere(marker)) return;
  if (isServing(instance.live) || (runsAfterwards(instance) && instance.action)) return;
  yield refuse({
    message: `Its remove command cannot run, because the ${titleOf(instance)} is not running.`,
    mend: 'Let the instance run, or first deploy the resource with removalPolicy: "retain".',
  });
}
