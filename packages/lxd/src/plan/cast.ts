import {
  type AttributeToken,
  evaluate,
  holdsSecret,
  type Input,
  inputsOf,
  type Json,
  type Problem,
  type Value,
} from "@lxdcdk/core/manifest";
import { type Draft, type Resolution, titleOf } from "../kinds/draft.js";
import { keepsSecretAt, storedSecretsOf } from "../kinds/secrecy.js";
import { configField } from "../model/fields.js";
import type { World } from "../model/live.js";
import { describeSecret, KnownSecrets, withLines } from "../model/secret.js";
import type { PlanRequest, SitedStack } from "./request.js";
import { type Backdrop, ServerScene } from "./scene.js";

/** The drafts of one plan on all its servers, and the values that they read from each other. */
export class Cast implements Backdrop {
  readonly problems: Problem[] = [];
  readonly notices: Problem[] = [];
  /** The declared drafts, by construct path. */
  readonly declared = new Map<string, Draft>();
  readonly secrets = new KnownSecrets();
  readonly #scenes = new Map<World, ServerScene>();

  constructor(readonly request: PlanRequest) {
    for (const { world } of request.stacks) this.sceneOf(world);
    this.secrets.add([...(request.secretValues ?? []).flatMap(withLines), ...this.drafts.flatMap(storedSecretsOf)]);
  }

  sceneOf(world: World): ServerScene {
    const scene = this.#scenes.get(world) ?? new ServerScene(world, this);
    this.#scenes.set(world, scene);
    return scene;
  }

  get scenes(): ServerScene[] {
    return [...this.#scenes.values()];
  }

  get drafts(): Draft[] {
    return this.scenes.flatMap(({ drafts }) => drafts);
  }

  /** The stack of the app that a resource's marker names. */
  ownerOf({ scene, live }: Draft): SitedStack | undefined {
    const marker = live?.marker;
    if (!marker) return undefined;
    return this.request.stacks.find(
      ({ manifest, home, world }) => manifest.name === marker.stack && home === marker.home && world === scene.world,
    );
  }

  /** The resource that an attribute is read from. */
  sourceOf({ path, of }: AttributeToken): Draft | undefined {
    if (!of) return this.declared.get(path);
    const stack = this.request.stacks.find(({ manifest }) => manifest.name === path);
    return stack && this.sceneOf(stack.world).find({ ...of, project: of.project ?? stack.home });
  }

  resolve(value: Value): Resolution {
    if (typeof value !== "object") return { value };
    const known = new Map<Input, Json>();
    const unknown: Extract<Resolution, { missing: string }>[] = [];
    for (const input of inputsOf(value)) {
      const resolution = this.#lookUp(input);
      if ("value" in resolution) known.set(input, resolution.value);
      else unknown.push(resolution);
    }
    const obstacle = unknown.find(({ later }) => !later) ?? unknown[0];
    return obstacle ?? { value: evaluate(value, (input) => known.get(input) ?? null) };
  }

  /** True also of a value that is read from a key that holds a secret. */
  isSecret(value: Value | undefined): boolean {
    if (holdsSecret(value)) return true;
    return inputsOf(value).some((input) => {
      if (input.$token !== "attribute" || input.attribute !== "config") return false;
      const source = this.sourceOf(input);
      return (
        source !== undefined && keepsSecretAt(source, input.key === undefined ? undefined : configField(input.key))
      );
    });
  }

  /** Why each secret of a declared resource that this machine lacks cannot be read. */
  missingSecretsOf({ declared }: Draft): string[] {
    const { spec = {}, options = {} } = declared?.resource ?? {};
    return inputsOf([spec, options as Value]).flatMap((input) => {
      const resolution = input.$token === "secret" && this.resolve(input);
      return resolution && "missing" in resolution ? resolution.missing : [];
    });
  }

  #lookUp(input: Input): Resolution {
    if (input.$token === "attribute") return this.#attribute(input);
    const value = this.request.secrets(input);
    if (value !== undefined) return { value };
    return { missing: `The secret in ${describeSecret(input)} is missing or empty.`, later: false, secret: true };
  }

  #attribute(token: AttributeToken): Resolution {
    const source = this.sourceOf(token);
    const { offline } = this.request;
    if (source?.after && (source.action === "create" || source.kind.unsettles(token, source))) {
      return { missing: "It is known only during the deploy.", later: true };
    }
    if (offline) return { value: standInFor(token, source) };
    if (!source?.after || !source.live) {
      const subject = token.of ? `There is no ${token.of.kind} "${token.of.name}"` : `${token.path} is not deployed`;
      return { missing: `${subject}.`, later: false };
    }
    const found = source.kind.attribute(token, source.live, source.scene.world.ask);
    return "value" in found ? found : { missing: `The ${titleOf(source)} ${found.missing}.`, later: !!found.mayCome };
  }
}

/** What an attribute is taken to be when there is no server to ask. It survives a rename and a move in the code. */
export function standInFor({ of, attribute, key }: AttributeToken, source: Draft | undefined): string {
  return `<${[source?.live?.address.name ?? source?.address.name ?? of?.name, attribute, key].filter(Boolean).join(" ")}>`;
}
