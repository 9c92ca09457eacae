import { Construct, type IConstruct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../catalog/index.js";
import type { HookManifest, MemberManifest, Problem } from "../manifest/index.js";
import { type Reporter, type Session, SYNTHESIZE } from "../synth/protocol.js";
import { ResourceBuilder } from "./builder.js";
import { Component, snapshot } from "./component.js";
import { EXEC_PROPS, type ExecProps, REQUIRED_EXEC_PROPS, renderExec } from "./guest/exec.js";
import { Instance } from "./instance.js";
import { finishSpec } from "./overrides.js";
import { checkProps, objectOf, satisfying } from "./props.js";
import type { Named } from "./reference.js";
import { Stack } from "./stack.js";

/** A command that runs before or after a member is changed. It may run again after an interrupted deploy. */
export interface RolloutHook extends ExecProps {
  /**
   * The instance to run it in, such as a proxy.
   * @default the member, if that is an instance
   */
  readonly instance?: IConstruct & Named<"instance">;
}

type Hooks = RolloutHook | readonly RolloutHook[] | undefined;

export interface RolloutProps<Member extends IConstruct = IConstruct> {
  /** Instances, or constructs that have instances in them. They are changed in this order. */
  readonly members: readonly Member[];
  /**
   * How many members are changed at once.
   * @default 1
   */
  readonly batch?: number;
  /**
   * Gives what runs before a member is changed, for example to drain it at a proxy.
   * @default nothing
   */
  readonly before?: (member: Member) => Hooks;
  /**
   * Gives what runs once a member's checks have passed.
   * @default nothing
   */
  readonly after?: (member: Member) => Hooks;
}

const aFunction = satisfying("a function that takes a member and returns a hook", (it) => typeof it === "function");

const PROPS = objectOf(
  {
    batch: satisfying("a whole number, 1 or more", (it) => Number.isSafeInteger(it) && Number(it) > 0),
    before: aFunction,
    after: aFunction,
  },
  { members: z.array(satisfying("an instance, or a construct that has instances in it", Construct.isConstruct)) },
);

const HOOK = objectOf(
  { ...EXEC_PROPS, instance: satisfying("a container or a virtual machine", (it) => Instance.is(it)) },
  REQUIRED_EXEC_PROPS,
);

interface HookedMember {
  readonly construct: IConstruct;
  readonly before: Hooks;
  readonly after: Hooks;
}

/**
 * Applies changes that interrupt its members one batch at a time. The health checks of a batch must pass before the
 * next starts.
 * @example
 * const members = ["app1", "app2"].map((id) => new Container(stack, id, { image: "images:debian/12" }));
 * new Rollout(stack, "apps", { members, batch: 1 });
 */
export class Rollout<Member extends IConstruct = IConstruct> extends Component {
  readonly #stack: Stack;
  readonly #problems: readonly Problem[];
  readonly #batch: number;
  readonly #members: readonly HookedMember[];

  constructor(scope: Construct, id: string, props: RolloutProps<Member>) {
    super(scope, id);
    this.#stack = Stack.of(this);
    this.#problems = checkProps(PROPS, props ?? {});
    const {
      members,
      batch = 1,
      before,
      after,
    }: RolloutProps<Member> = this.#problems.length > 0 ? { members: [] } : props;
    this.#batch = batch;
    this.#members = members.map((construct) =>
      snapshot({ construct, before: before?.(construct), after: after?.(construct) }),
    );
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    for (const problem of this.#problems) session.error(this, problem);
    const members = this.#members.flatMap((member): MemberManifest[] => {
      const { path, scopes } = member.construct.node;
      if (scopes.includes(this.#stack))
        return [
          { path, before: this.#hooksOf(session, member, "before"), after: this.#hooksOf(session, member, "after") },
        ];
      const message = `${path} is not in this rollout's stack.`;
      session.error(this, { field: "members", message, mend: "Give each stack a rollout of its own." });
      return [];
    });
    session.addRollout(this, this.#stack, { path: this.node.path, batch: this.#batch, members });
  }

  #hooksOf(session: Session, member: HookedMember, when: "before" | "after"): HookManifest[] | undefined {
    const inHook = (problem: Problem): Problem => ({ ...problem, field: [when, problem.field ?? []].flat().join(".") });
    const reporter: Reporter = {
      error: (construct, problem) => session.error(construct, inHook(problem)),
      warn: (construct, problem) => session.warn(construct, inHook(problem)),
      addAsset: (file) => session.addAsset(file),
    };
    const hooks = [member[when] ?? []].flat().flatMap((hook): HookManifest[] => {
      const problems = checkProps(HOOK, hook);
      for (const problem of problems) reporter.error(this, problem);
      if (problems.length > 0) return [];
      const builder = new ResourceBuilder(reporter, this, when, CATALOG["guest-command"]);
      renderExec(builder, hook);
      const instance = hook.instance ?? member.construct;
      const obstacle = this.#whyNoHookIn(instance);
      if (obstacle) builder.error("instance", obstacle, "Name a running instance on this stack's remote.");
      const spec = finishSpec(builder, [], {}, []);
      return obstacle ? [] : [{ instance: instance.node.path, spec, onFailure: hook.onFailure }];
    });
    return hooks.length > 0 ? hooks : undefined;
  }

  #whyNoHookIn(construct: IConstruct): string | undefined {
    const { path, root } = construct.node;
    if (!Instance.is(construct)) return `The hook has nowhere to run, since ${path} is not an instance.`;
    if (root !== this.node.root) return `${path} is in another app.`;
    if (construct.stack.remote !== this.#stack.remote) return `${path} is on another remote.`;
    return construct._preview().options?.running === false ? `${path} is declared stopped.` : undefined;
  }
}
