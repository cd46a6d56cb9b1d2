#include "tests/end_to_end/cards.h"

#include "tests/support/served_scenes.h"

namespace splatd {

std::string CardConfig() {
  return "scenes { path: '" + SceneFilePath("wall") + "' name: 'card' } ";
}

Object Card(uint32_t id, double x) {
  return {.scene = "card",
          .id = id,
          .placement = {.position = {x, 0, 0}},
          .cut_outs = {{.position = {0, 0, kSquareZ}, .size = {1, 1, 1}, .outside = true}}};
}

View CardView(ObjectList objects) {
  return {.camera = {kCardViewSide, kCardViewSide, 80, 80, 50, 50},
          .tau = 0,
          .objects = std::move(objects)};
}

v1::RenderRequest CardRequest(const std::vector<View>& views) {
  v1::RenderRequest request = RequestFor({}, "wall");
  for (const View& view : views) *request.add_views() = ToProto(view);
  for (const v1::Channel channel : {v1::CHANNEL_COLOR, v1::CHANNEL_ALPHA, v1::CHANNEL_IDS,
                                    v1::CHANNEL_DEPTH, v1::CHANNEL_RANGE}) {
    request.add_channels(channel);
  }
  return request;
}

absl::StatusOr<Tensors> RenderTensors(const client::Client& client,
                                      const v1::RenderRequest& request) {
  Tensors tensors;
  RETURN_IF_ERROR(client.RenderMessages(request, [&](const v1::RenderResponse& message) {
    for (const v1::Tile& tile : message.tiles()) tensors[tile.channel()] += tile.image().data();
    return absl::OkStatus();
  }));
  return tensors;
}

}  // namespace splatd
