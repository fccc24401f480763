import js from "@eslint/js";
import globals from "globals";

const CONSOLE = "**/admin/console/assets/*.js";

export default [
  js.configs.recommended,
  { ignores: [CONSOLE], languageOptions: { globals: globals.nodeBuiltin } },
  { files: [CONSOLE], languageOptions: { globals: globals.browser } },
];
