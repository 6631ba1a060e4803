// Call this in place of each writeFile() that replaces your data. No ending can leave half a file then.
import * as files from "node:fs";

function saveFile(path, data) {
  const exists = files.existsSync(path);
  const target = exists ? files.realpathSync(path) : path;
  const temporary = `${target}.${process.pid}.tmp`;
  files.writeFileSync(temporary, data, { mode: exists ? files.statSync(target).mode : 0o666 });
  files.renameSync(temporary, target);
}
