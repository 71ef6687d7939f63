/** By file name: source, and the names that it defines, indented by depth. */
export const SAMPLES = {
  "a.ts": [
    "// 😀 é\nexport interface Shape {\n  area(): number;\n}\nexport class Box {\n  size = 1;\n  grow = () => 2;\n  area() {\n    const local = 1;\n    return local;\n  }\n}\nexport const LIMIT = 3;\nconst { a, b } = x;\ntype Id = string;\nenum Hue { Red }\nfor (let i = 0; ; ) {}\n",
    "Shape, area,Box, grow, area,LIMIT,Id,Hue",
  ],
  "b.tsx": ["export const View = () => <p>hi</p>;\nexport default function Page() {}\n", "View,Page"],
  "c.js": ['const fs = require("fs");\nexports.run = function () {};\nfunction* walk() {}\nx.y = 1;\n', "run,walk"],
  "d.py": [
    "LIMIT = 3\n\nclass Cart:\n    @property\n    def total(self):\n        local = 1\n\nasync def main():\n    pass\n",
    "LIMIT,Cart, total,main",
  ],
  "e.go": [
    "package p\nconst Max = 1\nvar (\n  a = 1\n)\ntype T struct{}\nfunc (t T) Do() { var x int }\nfunc New() {}\n",
    "Max,a,T,Do,New",
  ],
  "f.rs": [
    "const MAX: u8 = 1;\nstruct P<T>(T);\ntrait Go {\n  fn go(&self);\n}\nimpl<T> Go for P<T> {\n  fn go(&self) {}\n}\n",
    "MAX,P,Go, go,P, go",
  ],
  "G.java": ["class G {\n  G() {}\n  @Override\n  int size() { return 1; }\n}\n", "G, G, size"],
  "h.cs": ["namespace N;\nclass H {\n  int Size { get; }\n  void Run() {}\n}\n", "H, Size, Run"],
  "i.cpp": [
    "#define MAX 1\nstruct point { int x; };\nstruct point origin;\nchar *name(void);\nstatic int *\nfind(int a) { return 0; }\nnamespace n {\nclass C { void m(); };\nvoid C::m() {}\n}\n",
    "MAX,point,name,find,n, C,  m, m",
  ],
  "j.rb": ["module M\n  class J\n    def self.make; end\n    def ok?; end\n  end\nend\n", "M, J,  make,  ok?"],
  "k.php": ["<?php\nclass K {\n  function run() {}\n}\nfunction help() {}\n", "K, run,help"],
  "l.sh": ["deploy() {\n  echo hi\n}\n", "deploy"],
};
