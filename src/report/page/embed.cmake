# Joins the page's sources into one template, and writes that to OUTPUT as a C++ string.
file(READ page/page.html page)
file(READ page/page.css style)
foreach(name IN LISTS SCRIPTS)
  file(READ "${name}" text)
  string(APPEND script "${text}")
endforeach()
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
file(WRITE "${OUTPUT}" "namespace octavo {
extern const char* const kPageTemplate;
const char* const kPageTemplate = R\"octavo(${page})octavo\";
}
")
