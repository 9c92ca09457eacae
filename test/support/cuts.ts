/** Tests that cut a run off try every write with `--all`, and otherwise one in this many. */
export function strideOfCuts(usually: number): number {
  return process.env.LXDCDK_TEST_ALL ? 1 : usually;
}
