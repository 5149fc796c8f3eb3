#include <vulkan/vulkan.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "../saxpy.h"
#include "saxpy.comp.h"  // generated: the SPIR-V of saxpy.comp, as `saxpy_comp`

namespace {

void check(VkResult result) {
    if (result < 0) throw result;
}

// Makes Vulkan objects, and destroys them in the opposite order.
struct Owner {
    VkDevice device = nullptr;
    std::vector<std::function<void()>> undo;

    template <class Info, class Handle, class Destroy>
    Handle make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*), Destroy destroy,
                const Info& info) {
        Handle handle;
        check(create(device, &info, nullptr, &handle));
        undo.push_back([=] { destroy(device, handle, nullptr); });
        return handle;
    }

    ~Owner() {
        for (auto step = undo.rbegin(); step != undo.rend(); ++step) (*step)();
    }
};

VkPhysicalDevice open_device(Owner& owner, uint32_t& family) {
    VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO};
    application.apiVersion = VK_API_VERSION_1_2;
    VkInstanceCreateInfo instance_info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
    VkInstance instance;
    check(vkCreateInstance(&instance_info, nullptr, &instance));
    owner.undo.push_back([=] { vkDestroyInstance(instance, nullptr); });

    uint32_t count = 1;
    VkPhysicalDevice physical;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical));
    if (count == 0) throw VK_ERROR_INITIALIZATION_FAILED;
    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &(count = 16), families);
    for (family = 0; family + 1 < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT);) ++family;

    const float priority = 1;
    VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    VkDeviceCreateInfo device_info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
    check(vkCreateDevice(physical, &device_info, nullptr, &owner.device));
    owner.undo.push_back([device = owner.device] { vkDestroyDevice(device, nullptr); });
    return physical;
}

float* map_buffer(Owner& owner, VkPhysicalDevice physical, VkBuffer buffer) {
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties has;
    vkGetBufferMemoryRequirements(owner.device, buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(physical, &has);
    const uint32_t shared = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;  // Vulkan promises that there is one.
    while (!(needs.memoryTypeBits >> type & 1) || (has.memoryTypes[type].propertyFlags & shared) != shared) ++type;
    auto memory = owner.make(vkAllocateMemory, vkFreeMemory,
                             {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type});
    void* mapped;
    check(vkBindBufferMemory(owner.device, buffer, memory, 0));
    check(vkMapMemory(owner.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    return static_cast<float*>(mapped);
}

}  // namespace

const char* saxpy_vulkan(int n, float a, const float* x, float* y) try {
    Owner owner;
    uint32_t family;
    VkPhysicalDevice physical = open_device(owner, family);
    VkDevice device = owner.device;
    auto buffer = owner.make(vkCreateBuffer, vkDestroyBuffer,
                             {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, sizeof(float) * 2 * n,
                              VK_BUFFER_USAGE_STORAGE_BUFFER_BIT});
    float* values = map_buffer(owner, physical, buffer);
    std::copy_n(y, n, std::copy_n(x, n, values));

    const struct { int n; float a; } arguments{n, a};
    const auto storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const auto compute = VK_SHADER_STAGE_COMPUTE_BIT;
    const VkDescriptorSetLayoutBinding binding{0, storage, 1, compute};
    const VkPushConstantRange range{compute, 0, sizeof arguments};
    const VkDescriptorPoolSize size{storage, 1};
    auto shader = owner.make(vkCreateShaderModule, vkDestroyShaderModule,
                             {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, sizeof saxpy_comp, saxpy_comp});
    auto set_layout = owner.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                                 {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 1, &binding});
    auto layout = owner.make(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                             {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range});
    auto sets = owner.make(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                           {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size});
    auto pool = owner.make(vkCreateCommandPool, vkDestroyCommandPool,
                           {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family});

    VkComputePipelineCreateInfo pipeline_info{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
    pipeline_info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, compute, shader, "main"};
    pipeline_info.layout = layout;
    VkPipeline pipeline;
    check(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipeline_info, nullptr, &pipeline));
    owner.undo.push_back([=] { vkDestroyPipeline(device, pipeline, nullptr); });

    VkDescriptorSetAllocateInfo set_info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, sets, 1, &set_layout};
    VkDescriptorSet set;
    check(vkAllocateDescriptorSets(device, &set_info, &set));
    VkDescriptorBufferInfo whole{buffer, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 0, 0, 1, storage, nullptr, &whole};
    vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);

    VkCommandBufferAllocateInfo commands_info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                              VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                            VK_ACCESS_HOST_READ_BIT};
    VkCommandBuffer commands;
    check(vkAllocateCommandBuffers(device, &commands_info, &commands));
    check(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
    vkCmdPushConstants(commands, layout, compute, 0, sizeof arguments, &arguments);
    vkCmdDispatch(commands, (n + 63) / 64, 1, 1);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0,
                         nullptr, 0, nullptr);
    check(vkEndCommandBuffer(commands));

    VkQueue queue;
    VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    vkGetDeviceQueue(device, family, 0, &queue);
    check(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
    std::copy_n(values + n, n, y);
    return nullptr;
} catch (VkResult) {
    return "no Vulkan device is available, or it failed";
}
