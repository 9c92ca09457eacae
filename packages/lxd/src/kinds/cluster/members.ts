import { apiPath, type Client } from "../../client/index.js";
import type { Question } from "../../model/live.js";
import { bodiesBy } from "../../model/shapes.js";
import type { Draft, Scene } from "../draft.js";

export const BRING_IT_BACK = "Bring the member back, or remove it from the cluster.";

export interface Member {
  readonly name: string;
  /** "Online", "Offline", "Evacuated" or "Blocked". */
  readonly status: string;
}

interface MemberBody {
  readonly server_name: string;
  readonly status: string;
}

export async function listMembers(client: Client): Promise<Member[]> {
  const path = apiPath(["cluster", "members"], { recursion: 1 });
  const members = await client.get<MemberBody[] | null>(path, bodiesBy("server_name"));
  return (members ?? [])
    .map(({ server_name: name, status }) => ({ name, status }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}

const MEMBERS: Question<Member[]> = { id: "cluster members", answer: listMembers };

/** `undefined` on a server that stands alone, and until the question has been answered. */
export function membersOf({ world }: Scene): readonly Member[] | undefined {
  return world.server.clustered ? world.ask(MEMBERS) : undefined;
}

/** Tells whether the cluster has this member, and fails the plan if not. */
export function checkMember(draft: Draft, field: string, name: string): boolean {
  const members = membersOf(draft.scene);
  if (!members || members.some((member) => member.name === name)) return true;
  draft.scene.refuse(draft, {
    field,
    message: `The cluster has no member "${name}". Its members are: ${members.map(({ name }) => name).join(", ")}.`,
  });
  return false;
}

export function refuseUnlessClustered(draft: Draft, field: string): void {
  const { world } = draft.scene;
  if (world.server.clustered) return;
  draft.scene.refuse(draft, {
    field,
    message: `This needs a cluster, and the server "${world.remote}" is not in one.`,
  });
}

export function refuseWhileDown(draft: Draft, name: string): void {
  if (membersOf(draft.scene)?.find((member) => member.name === name)?.status !== "Offline") return;
  draft.scene.refuse(draft, { message: `The cluster member "${name}" is down.`, mend: BRING_IT_BACK });
}
