/** During the build, this stands before and after the account of a failure, among all that the engine prints. */
export const MARK = "\u001e";
