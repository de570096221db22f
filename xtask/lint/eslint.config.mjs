// Paths start at the top of the checkout, where `cargo xtask lint` runs ESLint.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target/", "**/.venv/"]),
  js.configs.recommended,
  { ignores: ["gateway/**"], languageOptions: { globals: globals.node } },
  { files: ["gateway/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.ts"], extends: [typescript.configs.recommended] },
  {
    files: ["images/typescript/**/*.ts", "e2e/clients/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: {
      parserOptions: {
        project: ["xtask/lint/tsconfig.bun.json", "e2e/clients/tsconfig.json"],
        tsconfigRootDir: process.cwd(),
      },
    },
  },
);
