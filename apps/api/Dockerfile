# Build from the repository's root: docker build -f apps/api/Dockerfile .
FROM node:22-slim
WORKDIR /app
COPY package.json package-lock.json ./
# The sample's packages are the library's development dependencies.
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN npm run build

USER node
ENV HOST=0.0.0.0
EXPOSE 3000
# The list form, and no npm: node itself must get the signal.
CMD ["node", "dist/apps/api/main.js"]
