export interface Ordering<Node> {
  /** Every node reached, each after those it needs. */
  readonly order: Node[];
  /** Each loop found, with its first node repeated at the end. */
  readonly cycles: Node[][];
}

/** Sorts a graph in linear time. It keeps its own stack, since chains can be longer than the call stack is deep. */
export function dependencyOrder<Node>(roots: Iterable<Node>, needs: (node: Node) => Iterable<Node>): Ordering<Node> {
  const done = new Set<Node>();
  const cycles: Node[][] = [];
  const depthOf = new Map<Node, number>();
  const ancestors: { node: Node; rest: Iterator<Node> }[] = [];

  const enter = (node: Node): void => {
    const depth = depthOf.get(node);
    if (depth !== undefined) {
      cycles.push([...ancestors.slice(depth).map((visit) => visit.node), node]);
    } else if (!done.has(node)) {
      depthOf.set(node, ancestors.length);
      ancestors.push({ node, rest: needs(node)[Symbol.iterator]() });
    }
  };

  for (const root of roots) {
    enter(root);
    for (let visit = ancestors.at(-1); visit; visit = ancestors.at(-1)) {
      const next = visit.rest.next();
      if (next.done) {
        ancestors.pop();
        depthOf.delete(visit.node);
        done.add(visit.node);
      } else enter(next.value);
    }
  }
  return { order: [...done], cycles };
}
