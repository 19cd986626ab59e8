#include "config/json_schema.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "config/part.hpp"
#include "config/value_schema.hpp"

namespace troupe::internal {
namespace {

constexpr auto own_type_name =
    shared_as("own_type", text_option{"",
                                      "A type that your program registers from C++, with a colon "
                                      "after its prefix. Its options are not checked.",
                                      {},
                                      {.pattern = "^[^:]+:.+$"}});

/// The name under which the schema holds its form once, or nothing if it stands in place.
std::string_view definition_of(const option& declared) {
  switch (declared.kind) {
    case option_kind::time:
      return "duration";
    case option_kind::size:
      return "size";
    case option_kind::path:
      return "path";
    default:
      return declared.definition;
  }
}

/// `form`, after a description if there is one and it has none of its own.
schema_json with_description(std::string_view description, const schema_json& form) {
  schema_json described = schema_json::object();
  if (!description.empty())
    described["description"] = description;
  described.update(form);
  return described;
}

schema_json requiring(std::string_view key) {
  return {{"required", schema_json::array({key})}};
}

class schema_writer {
 public:
  explicit schema_writer(const option_list& forms) : forms_(forms) {}

  schema_json described(const option& declared) {
    const std::string name(definition_of(declared));
    if (name.empty())
      return with_description(declared.description, form_of(declared));
    define(name, declared);
    return with_description(declared.description, {{"$ref", "#/definitions/" + name}});
  }

  const schema_json& definitions() const { return definitions_; }

 private:
  void define(const std::string& name, const option& user) {
    if (definitions_.contains(name))
      return;
    const auto* const given = std::ranges::find(forms_, name, &option::key);
    const option& source = given != forms_.end() ? **given : user;
    if (source.kind == option_kind::deferred)
      throw failure("the schema has no form for the key {}", name);
    // Entered first, since a form may contain itself.
    definitions_[name] = nullptr;
    const schema_json form = with_description(source.description, form_of(source));
    definitions_[name] = form;
  }

  schema_json form_of(const option& declared) {
    switch (declared.kind) {
      case option_kind::list:
        return list_schema(static_cast<const list_option&>(declared));
      case option_kind::either:
        return either_schema(static_cast<const either_option&>(declared));
      case option_kind::object:
        return object_schema(static_cast<const object_option&>(declared));
      case option_kind::map:
        return map_schema(static_cast<const map_option&>(declared));
      case option_kind::selector:
        return selector_schema(static_cast<const selector_option&>(declared));
      default:
        return value_schema(declared);
    }
  }

  schema_json list_schema(const list_option& declared) {
    const schema_json element = described(*declared.element);
    const list_form& shown = declared.form;
    schema_json list{{"type", "array"}, {"items", element}};
    if (shown.length.least > 0)
      list["minItems"] = shown.length.least;
    if (shown.length.most != list_form{}.length.most)
      list["maxItems"] = shown.length.most;
    if (shown.distinct)
      list["uniqueItems"] = true;
    return shown.or_single ? one_or_list(element, list) : list;
  }

  schema_json either_schema(const either_option& declared) {
    schema_json either;
    for (const option* form : declared.forms)
      either["anyOf"].push_back(described(*form));
    return either;
  }

  schema_json map_schema(const map_option& declared) {
    schema_json map{{"type", "object"}, {"additionalProperties", described(*declared.value)}};
    if (!declared.may_be_empty)
      map["minProperties"] = 1;
    return map;
  }

  schema_json selector_schema(const selector_option& declared) {
    schema_json names{{"enum", schema_json::array()}};
    for (const part_declaration& part : declared.parts())
      names["enum"].push_back(part.name);
    if (declared.own == own_types::refused)
      return names;
    return {{"anyOf", schema_json::array({names, described(own_type_name)})}};
  }

  schema_json object_schema(const object_option& declared) {
    schema_json object{{"type", "object"}};
    object.update(members_schema(declared.members, {}));
    for (const std::string_view key : declared.needs_one_of)
      object["anyOf"].push_back(requiring(key));
    return object;
  }

  /// `outer` are the keys that the object has besides, whatever part it names.
  schema_json members_schema(const option_list& members, std::vector<std::string_view> outer) {
    schema_json object{{"properties", schema_json::object()}};
    const selector_option* selector = nullptr;
    std::vector<std::string_view> keys;
    for (const option* member : without_groups(members)) {
      schema_json property = described(*member);
      if (const schema_json fallback = default_in_schema(*member); !fallback.is_null())
        property["default"] = fallback;
      object["properties"][std::string(member->key)] = property;
      keys.push_back(member->key);
      if (member->need == presence::required)
        object["required"].push_back(member->key);
      if (member->kind == option_kind::selector)
        selector = static_cast<const selector_option*>(member);
    }
    if (selector != nullptr) {
      outer.insert(outer.end(), keys.begin(), keys.end());
      object.update(parts_schema(*selector, outer));
      return object;
    }
    for (const std::string_view key : outer)
      object["properties"][std::string(key)] = true;
    object["additionalProperties"] = false;
    return object;
  }

  /// Only a part knows all of its object's keys, so each refuses the others itself.
  schema_json parts_schema(const selector_option& selector,
                           const std::vector<std::string_view>& outer) {
    if (selector.may_be_inferred)
      return inferred_parts_schema(selector, outer);
    schema_json object;
    if (selector.need == presence::optional) {
      const schema_json empty{{"maxProperties", 0}};
      object["anyOf"] = schema_json::array({requiring(selector), empty});
    }
    for (const part_declaration& part : selector.parts()) {
      schema_json branch;
      branch["if"]["properties"][std::string(selector.key)]["const"] = part.name;
      branch["if"].update(requiring(selector));
      branch["then"] = with_description(part.description, members_schema(part.options, outer));
      object["allOf"].push_back(branch);
    }
    return object;
  }

  /// Parts with the same keys share a branch. It also applies without the selector, to an object
  /// with a key that no other branch has.
  schema_json inferred_parts_schema(const selector_option& selector,
                                    const std::vector<std::string_view>& outer) {
    const std::string key(selector.key);
    std::vector<schema_json> branches;
    std::map<std::string, int> uses;
    for (const part_declaration& part : selector.parts()) {
      const schema_json members = members_schema(part.options, outer);
      if (branches.empty() || branches.back()["then"]["properties"] != members["properties"]) {
        branches.push_back({{"if", {}}, {"then", with_description(part.description, members)}});
        for (const auto& member : members["properties"].items())
          ++uses[member.key()];
      } else {
        branches.back()["then"]["description"].get_ref<std::string&>().append(" ").append(
            part.description);
      }
      branches.back()["if"]["properties"][key]["enum"].push_back(part.name);
    }
    for (schema_json& branch : branches) {
      schema_json signs = schema_json::array({requiring(key)});
      for (const auto& member : branch["then"]["properties"].items()) {
        if (uses[member.key()] == 1)
          signs.push_back(requiring(member.key()));
      }
      branch["if"]["anyOf"] = signs;
    }
    return {{"allOf", branches}};
  }

  option_list forms_;
  schema_json definitions_ = schema_json::object();
};

}  // namespace

std::string json_schema(std::string_view title, const option& root, const option_list& forms,
                        std::string_view conditions) {
  schema_writer writer(forms);
  schema_json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", title}};
  schema.update(writer.described(root));
  schema.update(schema_json::parse(conditions));
  schema["definitions"] = writer.definitions();
  return schema.dump(2) + "\n";
}

}  // namespace troupe::internal
