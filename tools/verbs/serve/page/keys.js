// The rows of the tree: searching the keys, and sorting them into folders.

/** @typedef {{path: string, name: string, level: number, isFolder: boolean, count: number}} Row */

/** @param {string[]} keys sorted, so that a folder's keys are together @returns {Row[]} */
function allRows(keys) {
  /** @type {Row[]} */
  const rows = [];
  /** @type {Row[]} */
  const folders = [];
  for (const key of keys) {
    while (folders.length && !key.startsWith(folders[folders.length - 1].path)) folders.pop();
    let start = folders.at(-1)?.path.length ?? 0;
    for (let end; (end = key.indexOf("/", start) + 1) && end < key.length; start = end) {
      const [path, name] = [key.slice(0, end), key.slice(start, end)];
      const folder = { path, name, level: folders.length, isFolder: true, count: 0 };
      rows.push(folder);
      folders.push(folder);
    }
    for (const folder of folders) folder.count++;
    rows.push({
      path: key,
      name: key.slice(start),
      level: folders.length,
      isFolder: false,
      count: 0,
    });
  }
  return joinLoneKeys(rows);
}

/** A folder with one key becomes that key's row. @param {Row[]} rows */
function joinLoneKeys(rows) {
  /** @type {Row[]} */
  const joined = [];
  for (const row of rows) {
    const last = joined.at(-1);
    if (last?.isFolder && last.count === 1) {
      joined[joined.length - 1] = { ...row, name: last.name + row.name, level: last.level };
    } else {
      joined.push(row);
    }
  }
  return joined;
}

/** A word with `*` is a pattern for the whole key. Any other is part of it. @param {string} word */
function matcherOf(word) {
  const pieces = word.split("*");
  if (pieces.length === 1) return (/** @type {string} */ key) => key.includes(word);
  const [first, last] = [pieces[0], pieces[pieces.length - 1]];
  return (/** @type {string} */ key) => {
    let at = key.startsWith(first) ? first.length : -1;
    for (let i = 1; at >= 0 && i < pieces.length - 1; i++) {
      const found = key.indexOf(pieces[i], at);
      at = found < 0 ? -1 : found + pieces[i].length;
    }
    return at >= 0 && key.slice(at).endsWith(last);
  };
}

/** The key with exactly that name comes first. @param {string[]} keys @param {string} search */
export function rowsOf(keys, search) {
  const matchers = search.toLowerCase().split(" ").filter(Boolean).map(matcherOf);
  const exact = keys.find((key) => key === search) ?? keys.find((key) => key === search.trim());
  const found = keys.filter(
    (key) => key !== exact && matchers.every((matches) => matches(key.toLowerCase())),
  );
  if (exact === undefined) return { rows: allRows(found), count: found.length };
  const first = { path: exact, name: exact, level: 0, isFolder: false, count: 0 };
  return { rows: [first, ...allRows(found)], count: found.length + 1 };
}

/** A key can end in a slash, as a folder does. @param {Row} row */
export function idOf(row) {
  return (row.isFolder ? "folder " : "key ") + row.path;
}
