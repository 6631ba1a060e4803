// Call this in place of each writeFile() that replaces your data. No ending can leave half a file then.
// It returns once the file is saved, so call what you passed as a callback after it.
import * as files from "node:fs";
import { fileURLToPath as pathOfUrl } from "node:url";

function saveFile(file, data, options) {
  const path = file instanceof URL ? pathOfUrl(file) : file;
  const target = files.existsSync(path) ? files.realpathSync(path) : path;
  const old = files.lstatSync(target, { throwIfNoEntry: false });
  if (old && !old.isFile()) return files.writeFileSync(target, data, options);
  const temporary = `${target}.${process.pid}.tmp`;
  if (old) files.appendFileSync(temporary, "", { mode: 0o600 });
  files.writeFileSync(temporary, data, options);
  if (old) files.chmodSync(temporary, old.mode);
  files.renameSync(temporary, target);
}
